-- One row for each run, for each job that ended without one, and for each array. Times are seconds since the epoch.
CREATE TABLE runs (
	id INTEGER PRIMARY KEY,
	-- A server may use a number twice, so a job is its number, element and time of submission.
	number INTEGER NOT NULL,
	element INTEGER NOT NULL, -- -1 for a plain job, -2 for an array
	submitted INTEGER NOT NULL,
	started INTEGER NOT NULL, -- 0 if it never ran
	try INTEGER NOT NULL, -- -1 for a job from an accounting log
	ended INTEGER NOT NULL,
	eligible INTEGER NOT NULL,
	run INTEGER NOT NULL,
	final INTEGER NOT NULL, -- whether the job ended with this run
	listed INTEGER NOT NULL, -- 0 for an array whose elements all have rows
	unwanted INTEGER NOT NULL, -- after qdel -x
	server TEXT NOT NULL,
	user TEXT NOT NULL,
	uid INTEGER NOT NULL, -- -1 if not known
	user_group TEXT NOT NULL,
	account TEXT NOT NULL,
	project TEXT NOT NULL,
	queue TEXT NOT NULL,
	backend TEXT NOT NULL,
	name TEXT NOT NULL,
	shown_name TEXT NOT NULL, -- an element's may end in its index
	outcome TEXT NOT NULL,
	exit_status INTEGER,
	cores INTEGER NOT NULL,
	gpus INTEGER NOT NULL,
	walltime_limit INTEGER NOT NULL,
	memory_limit INTEGER NOT NULL,
	walltime REAL NOT NULL,
	cpu_time REAL,
	memory INTEGER NOT NULL,
	virtual_memory INTEGER NOT NULL,
	remark TEXT NOT NULL,
	hosts TEXT NOT NULL,
	record BLOB NOT NULL, -- the job as the server's database has it, less what can hold a secret
	samples BLOB
) STRICT;
CREATE UNIQUE INDEX runs_by_id ON runs (number, element, submitted, started, try);
CREATE INDEX runs_by_end ON runs (ended, started);
CREATE INDEX runs_by_user ON runs (user, ended);
CREATE INDEX runs_by_name ON runs (name, ended);

-- The sums of the runs, for each day of the server's time zone.
CREATE TABLE days (
	day INTEGER NOT NULL, -- its start
	user TEXT NOT NULL,
	uid INTEGER NOT NULL,
	user_group TEXT NOT NULL,
	account TEXT NOT NULL, -- or else the project
	queue TEXT NOT NULL,
	backend TEXT NOT NULL,
	jobs INTEGER NOT NULL,
	failed INTEGER NOT NULL,
	waits INTEGER NOT NULL,
	waited INTEGER NOT NULL,
	longest_wait INTEGER NOT NULL,
	core_time REAL NOT NULL,
	gpu_time REAL NOT NULL,
	measured_core_time REAL NOT NULL,
	cpu_time REAL NOT NULL,
	PRIMARY KEY (day, user, uid, user_group, account, queue, backend)
) STRICT, WITHOUT ROWID;

-- The same sums for all users together, which keep a long period quick. The user, uid, group and account are blank.
CREATE TABLE site_days AS SELECT * FROM days;
CREATE UNIQUE INDEX site_days_by_day ON site_days (day, queue, backend);

-- What it takes to submit an array's failed elements again: its settings, script and variables.
CREATE TABLE recipes (
	number INTEGER NOT NULL,
	submitted INTEGER NOT NULL,
	ended INTEGER NOT NULL,
	recipe BLOB NOT NULL,
	UNIQUE (number, submitted)
) STRICT;
CREATE INDEX recipes_by_end ON recipes (ended);

-- It has one row.
CREATE TABLE progress (
	next_log TEXT, -- the server's own logs are yet to be loaded from this name on
	longest_run INTEGER NOT NULL
) STRICT;
INSERT INTO progress VALUES (NULL, 0);
