// Where the user is lies in the address's fragment, as in #/jobs?search=relax. Back, reload and bookmarks thus work.

import { redraw } from "./dom.js";
import { withQuery } from "./server.js";

export function route() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { view: view || "cluster", query: Object.fromEntries(new URLSearchParams(query)) };
}

export const link = (view, query = {}) => withQuery(`#/${view}`, query);
export const jobLink = (id) => link("job", { id });
export const nodeLink = (name) => `#/cluster?node=${encodeURIComponent(name)}`;

// amended returns a link to the present view with some parameters changed.
export function amended(changes) {
  const { view, query } = route();
  return link(view, { ...query, ...changes });
}

// amend goes there, without a new step in the browser's history.
export function amend(changes) {
  history.replaceState(null, "", amended(changes));
  redraw();
}
