package translate

// SlurmSite is what a site says about one Slurm cluster. The zero value changes no name.
type SlurmSite struct {
	Partition string
	// GPUPartition, if set, replaces Partition for a job that asks for GPUs.
	GPUPartition string
	// Features, Accounts and QOS map Torque's names to Slurm's. An empty target drops the name.
	Features, Accounts, QOS map[string]string
	// Resources maps the name of a site resource to what it becomes. See [CheckSlurmTarget].
	Resources map[string]string
	// RefuseUnknown refuses a site resource that nothing maps, which is otherwise ignored with a finding.
	RefuseUnknown bool
	// IsFeature, if set, reports whether a bare word in a nodes request is a feature of the cluster and no host's name.
	IsFeature func(word string) bool
	// Nodes has the features of each node by its name. It is empty if the nodes are not known.
	Nodes map[string][]string
	// NodesFollow is set if the job will be translated again, with Nodes, before Slurm gets it.
	NodesFollow bool
	// IsPartition, if set, reports whether Slurm has a partition. DefaultPartition is where a job without one goes.
	IsPartition      func(name string) bool
	DefaultPartition string
}

// SlurmInput is the part of a job that bears on what Slurm is asked for.
type SlurmInput struct {
	Request       Request
	Name, Account string
	// Priority is the value of -p.
	Priority int
}

// SlurmJob is what to ask Slurm for. Empty and zero fields are left to Slurm's defaults.
type SlurmJob struct {
	Name        string `json:"name,omitempty"`
	Partition   string `json:"partition,omitempty"`
	Account     string `json:"account,omitempty"`
	QOS         string `json:"qos,omitempty"`
	Reservation string `json:"reservation,omitempty"`
	Licenses    string `json:"licenses,omitempty"`
	// Minutes is the time limit, rounded up.
	Minutes int `json:"time_limit_minutes,omitempty"`
	// Nice is never negative, which only Slurm's administrators may ask for.
	Nice int `json:"nice,omitempty"`
	// Parts is never empty. More than one make a heterogeneous job, whose parts Slurm puts on different nodes.
	Parts []SlurmPart `json:"parts"`
}

// SlurmPart is a number of like tasks.
type SlurmPart struct {
	// Nodes and TasksPerNode are both set, or both zero if Slurm may spread the tasks as it likes.
	Nodes        int `json:"nodes,omitempty"`
	TasksPerNode int `json:"tasks_per_node,omitempty"`
	Tasks        int `json:"tasks"`
	CPUsPerTask  int `json:"cpus_per_task"`
	// At most one of the two is set. They are in MiB.
	MemoryPerNode int64 `json:"memory_per_node_mib,omitempty"`
	MemoryPerCPU  int64 `json:"memory_per_cpu_mib,omitempty"`
	// GPUs is per node, as is each entry of Gres, which is "name:count" and never for GPUs.
	GPUs int      `json:"gpus_per_node,omitempty"`
	Gres []string `json:"gres,omitempty"`
	// Constraints is in the syntax of sbatch --constraint.
	Constraints string `json:"constraints,omitempty"`
	// Hosts must all be among the part's nodes.
	Hosts     []string `json:"hosts,omitempty"`
	Exclusive bool     `json:"exclusive,omitempty"`
	// Excluded are nodes that the part must not get.
	Excluded []string `json:"excluded,omitempty"`
	// Avoided are the request's features with a "!", which Slurm is told of only through Excluded.
	Avoided []string `json:"avoided,omitempty"`

	// Ranks is the number of lines in the node file for each node if Nodes is set, and for each task if not.
	Ranks int `json:"ranks"`
	// WholeHost makes that one line for each CPU of the node instead.
	WholeHost bool `json:"whole_host,omitempty"`
}
