package home

// Servers exists only where there are several, and tells this host's commands which of them leads.
func (d Dir) Servers() string { return d.join("servers") }

// NoteServers writes that file if it says something else. Every user may read it.
func (d Dir) NoteServers(text string) error { return publish(d.Servers(), text) }

// Seat is where one of several servers keeps its name, its address and the cluster's secret.
func (d Dir) Seat() string { return d.join("server_priv", "seat.json") }
