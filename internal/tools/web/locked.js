// Unlike a cookie, local storage belongs to one port.
const secret = localStorage.getItem("secret");
if (secret && !location.search) {
  location.replace(`/?token=${secret}${location.hash}`);
}
