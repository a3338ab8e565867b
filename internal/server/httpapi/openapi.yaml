openapi: 3.0.3
info:
  title: pbsgate
  version: "1"
  description: >-
    Served on the unix socket server.sock in the state folder, where the kernel says who calls, and on the TLS port
    that the server attribute listen opens, where a joined host's certificate or a bearer token does. Unknown fields
    in a request are refused. Replies may gain fields. Times are seconds since the epoch.
security: [{}, {token: []}]
paths:
  /v1/jobs:
    post:
      operationId: submitJob
      summary: Submit a job. The answer comes once it is on disk.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Submission"}}}}
      responses:
        "200": {description: "The job.", content: {application/json: {schema: {$ref: "#/components/schemas/Submitted"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    get:
      operationId: listJobs
      summary: List the jobs that the caller may see, in id order.
      parameters:
        - {name: id, in: query, schema: {type: string}, description: "One job. An id such as 123@hpc names one of that Slurm backend's own."}
        - {name: queue, in: query, schema: {type: string}, description: "One queue."}
        - {name: backend, in: query, schema: {type: string}, description: "List this Slurm backend's own jobs in place of the server's. The queue is then a partition."}
        - {name: user, in: query, schema: {type: array, items: {type: string}}, description: "Owners, each name or name@host."}
        - {name: attribute, in: query, schema: {type: array, items: {type: string}}, description: "Attributes to send, by the names of qstat -f, or all."}
        - {name: elements, in: query, schema: {type: boolean}, description: "List the elements of arrays in their place."}
        - {name: arrays, in: query, schema: {type: boolean}, description: "With elements, list the arrays too."}
        - {name: compact, in: query, schema: {type: boolean}, description: "Leave out what has finished. With elements, list only the first of the waiting ones that are alike."}
        - {name: running, in: query, schema: {type: boolean}, description: "List only what has processes."}
        - {name: history, in: query, schema: {type: boolean}, description: "Add jobs that have left the list: the one named, or else up to 10,000 of the last 14 days."}
      responses:
        "200": {description: "The jobs.", content: {application/json: {schema: {$ref: "#/components/schemas/JobList"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/jobs/{id}/outcome:
    get:
      operationId: awaitOutcome
      summary: Wait for the end of a job or array.
      parameters:
        - {$ref: "#/components/parameters/JobID"}
      responses:
        "200": {description: "How it ended.", content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/jobs/{id}/trace:
    get:
      operationId: traceJob
      summary: Give a job's records, also after it has left the list.
      parameters:
        - {$ref: "#/components/parameters/JobID"}
        - {name: days, in: query, required: true, schema: {type: integer, minimum: 1, maximum: 3660}, description: "How far to look back."}
      responses:
        "200": {description: "The records, oldest first.", content: {application/json: {schema: {$ref: "#/components/schemas/Trace"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/jobs/{id}/outlook:
    get:
      operationId: explainJob
      summary: Say what a job asks, why it waits and when it may start. For an array, of its next element.
      parameters:
        - {$ref: "#/components/parameters/JobID"}
      responses:
        "200": {description: "The outlook.", content: {application/json: {schema: {$ref: "#/components/schemas/Outlook"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/jobs/{id}/output:
    get:
      operationId: readOutput
      summary: Give a job's output so far, or follow it. For its owner.
      parameters:
        - {$ref: "#/components/parameters/JobID"}
        - {name: stderr, in: query, schema: {type: boolean}, description: "The standard error, not the standard output."}
        - {name: offset, in: query, schema: {type: integer}, description: "The first byte to send."}
        - {name: run, in: query, schema: {type: integer}, description: "The run that offset belongs to. Any other is sent from its start."}
        - {name: lines, in: query, schema: {type: integer}, description: "Start so many lines before the end. Not with offset."}
        - {name: follow, in: query, schema: {type: boolean}, description: "Wait for the job's start, and go on until its end."}
      responses:
        "200": {description: "One piece on each line.", content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/OutputPiece"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/jobs/{id}/samples:
    get:
      operationId: readSamples
      summary: Give a job's memory and CPU time over its latest run.
      parameters:
        - {$ref: "#/components/parameters/JobID"}
      responses:
        "200": {description: "At most 100 samples, oldest first.", content: {application/json: {schema: {$ref: "#/components/schemas/Samples"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/jobs/{id}/terminal:
    post:
      operationId: openTerminal
      summary: Join one side of an interactive job's terminal. For its owner.
      parameters:
        - {$ref: "#/components/parameters/JobID"}
        - {$ref: "#/components/parameters/Upgrade"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Terminal"}}}}
      responses:
        "101": {$ref: "#/components/responses/Stream"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/jobs/{id}/tasks:
    post:
      operationId: openTask
      summary: Start a task on one of a job's nodes. For its owner.
      parameters:
        - {$ref: "#/components/parameters/JobID"}
        - {$ref: "#/components/parameters/Upgrade"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Task"}}}}
      responses:
        "101": {$ref: "#/components/responses/Stream"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/jobs/{id}/files:
    post:
      operationId: copyFiles
      summary: Copy files to or from a job's submit host. For its owner.
      parameters:
        - {$ref: "#/components/parameters/JobID"}
        - {$ref: "#/components/parameters/Upgrade"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Copy"}}}}
      responses:
        "101": {$ref: "#/components/responses/Stream"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/undelivered:
    get:
      operationId: listUndelivered
      summary: List the caller's output that could not be delivered, oldest first.
      responses:
        "200": {description: "The files.", content: {application/json: {schema: {$ref: "#/components/schemas/UndeliveredList"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/undelivered/{name}:
    get:
      operationId: fetchUndelivered
      summary: Give one of the caller's undelivered files.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, description: "The name that the list gives."}
      responses:
        "200": {description: "Its bytes.", content: {application/octet-stream: {schema: {type: string, format: binary}}}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: removeUndelivered
      summary: Remove one of the caller's undelivered files.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, description: "The name that the list gives."}
      responses:
        "200": {description: "It is gone.", content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/deliveries:
    post:
      operationId: deliverLate
      summary: Deliver output to the submit host of a job that has ended. For its owner, with the ticket that its node was given.
      parameters:
        - {$ref: "#/components/parameters/Upgrade"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/LateDelivery"}}}}
      responses:
        "101": {$ref: "#/components/responses/Stream"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/actions/{verb}:
    post:
      operationId: act
      summary: Do something to jobs. One job's refusal is in its result, and does not stop the others.
      parameters:
        - {name: verb, in: path, required: true, schema: {type: string, enum: [delete, hold, release, alter, move, order, signal, rerun, message, run]}, description: "What to do."}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Action"}}}}
      responses:
        "200": {description: "A result for each job, in order.", content: {application/json: {schema: {$ref: "#/components/schemas/Results"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/line:
    get:
      operationId: listLine
      summary: List the jobs that the caller may see as a scheduler does. Active ones come by their end, and idle ones by their turn.
      parameters:
        - {name: user, in: query, schema: {type: string}, description: "One owner."}
        - {name: group, in: query, schema: {type: string}, description: "One group."}
        - {name: account, in: query, schema: {type: string}, description: "One account."}
        - {name: queue, in: query, schema: {type: string}, description: "One queue."}
        - {name: qos, in: query, schema: {type: string}, description: "One QOS."}
        - {name: section, in: query, schema: {type: array, items: {$ref: "#/components/schemas/Section"}}, description: "The sections to send. The default is all but completed."}
        - {name: foreign, in: query, schema: {type: boolean}, description: "Add the jobs that were submitted to Slurm directly."}
      responses:
        "200": {description: "The line.", content: {application/json: {schema: {$ref: "#/components/schemas/Line"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/openings:
    get:
      operationId: listOpenings
      summary: Say what a job could have now on its queue's backend, shortest duration first.
      parameters:
        - {name: user, in: query, schema: {type: string}, description: "The job's owner. The default is the caller."}
        - {name: group, in: query, schema: {type: string}, description: "The default is the owner's first group."}
        - {name: account, in: query, schema: {type: string}, description: "The job's account."}
        - {name: queue, in: query, schema: {type: string}, description: "The default is the default queue."}
        - {name: qos, in: query, schema: {type: string}, description: "One that is open to the job. The default is the one that it would get."}
        - {name: feature, in: query, schema: {type: array, items: {type: string}}, description: "Properties that the nodes must have."}
      responses:
        "200": {description: "The openings.", content: {application/json: {schema: {$ref: "#/components/schemas/Openings"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/overview:
    get:
      operationId: getOverview
      summary: Give the load of every node and queue, and the caller's rights.
      responses:
        "200": {description: "The cluster.", content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/listing:
    get:
      operationId: searchJobs
      summary: Give one page of the unfinished jobs that the caller may see. An array is one entry.
      parameters:
        - {name: search, in: query, schema: {type: string, maxLength: 300}, description: "Words, in any case. Each must begin the job's id, or be in its name, user or queue."}
        - {name: user, in: query, schema: {type: string}}
        - {name: queue, in: query, schema: {type: string}}
        - {name: node, in: query, schema: {type: string}, description: "List what runs there, with elements in place of their arrays."}
        - {name: stage, in: query, schema: {type: string, enum: [running, waiting]}}
        - {name: sort, in: query, schema: {type: string, enum: [id, name, user, queue, state, cores, elapsed], default: id}, description: "Ties go by id."}
        - {name: descending, in: query, schema: {type: boolean}}
        - {name: offset, in: query, schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 500, default: 50}}
      responses:
        "200": {description: "The page.", content: {application/json: {schema: {$ref: "#/components/schemas/Listing"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/jobs/{id}/details:
    get:
      operationId: getDetails
      summary: Give the findings, dependencies and elements of a job that qstat shows.
      parameters:
        - {$ref: "#/components/parameters/JobID"}
      responses:
        "200": {description: "The details.", content: {application/json: {schema: {$ref: "#/components/schemas/Details"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/jobs/{id}/script:
    get:
      operationId: getScript
      summary: Give what a job that qstat shows runs. For its owner and managers.
      parameters:
        - {$ref: "#/components/parameters/JobID"}
      responses:
        "200": {description: "The script, or the command.", content: {application/json: {schema: {$ref: "#/components/schemas/Script"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/shares:
    get:
      operationId: listShares
      summary: Give the use that fair share goes by. A caller who may not see others' jobs gets only their own.
      responses:
        "200": {description: "The shares.", content: {application/json: {schema: {$ref: "#/components/schemas/Shares"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/statistics:
    get:
      operationId: getStatistics
      summary: Sum up the unfinished jobs that the caller may see, and those that ran and ended in the span of fair share's intervals.
      parameters:
        - {name: by, in: query, schema: {type: string, enum: [user, group, account, queue, qos]}, description: "Also give the sums for each party of this kind."}
      responses:
        "200": {description: "The sums.", content: {application/json: {schema: {$ref: "#/components/schemas/Statistics"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/history:
    get:
      operationId: listFinished
      summary: List one page of the finished jobs that the caller may see. An array is listed as its elements.
      parameters:
        - {name: id, in: query, schema: {type: array, items: {type: string}}, description: "Up to 500 jobs. An array's id, or its number, stands for its elements."}
        - {name: mine, in: query, schema: {type: boolean}, description: "Only the caller's jobs."}
        - {name: user, in: query, schema: {type: array, items: {type: string}}, description: "Only the jobs of these users."}
        - {name: group, in: query, schema: {type: array, items: {type: string}}, description: "Only the jobs of these groups."}
        - {name: account, in: query, schema: {type: array, items: {type: string}}, description: "Only the jobs of these accounts."}
        - {name: queue, in: query, schema: {type: array, items: {type: string}}, description: "Only the jobs of these queues."}
        - {name: backend, in: query, schema: {type: array, items: {type: string}}, description: "Only the jobs of these backends."}
        - {name: project, in: query, schema: {type: array, items: {type: string}}, description: "Only the jobs of these projects."}
        - {name: name, in: query, schema: {type: string}, description: "A job's or an array's name, in which * and ? are wildcards."}
        - {name: search, in: query, schema: {type: string}, description: "A job's id, or a part of its name, user, account or queue."}
        - {name: since, in: query, schema: {type: integer, format: int64, minimum: 0}, description: "The earliest end."}
        - {name: until, in: query, schema: {type: integer, format: int64, minimum: 0}, description: "A time after the latest end."}
        - {name: failed, in: query, schema: {type: boolean}, description: "Only those that did not succeed."}
        - {name: runs, in: query, schema: {type: boolean}, description: "List each run, also those that were requeued, and nothing that never ran."}
        - {name: attribute, in: query, schema: {type: array, items: {type: string}}, description: "Attributes to send, by the names of qstat -f, or all."}
        - {name: order, in: query, schema: {type: string, enum: [ended, started, submitted, id, name, user, queue, backend, outcome, exit_status, cores, walltime, memory]}, description: "What to sort by. By default the end."}
        - {name: descending, in: query, schema: {type: boolean}, description: "Reverse the order."}
        - {name: offset, in: query, schema: {type: integer, format: int64, minimum: 0}, description: "How many jobs to skip."}
        - {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 10000}, description: "The size of the page. By default 1,000."}
        - {name: after, in: query, schema: {type: string}, description: "The field next of the page before."}
        - {name: count, in: query, schema: {type: boolean}, description: "Also count the jobs on all pages, up to 100,000."}
      responses:
        "200": {description: "The page.", content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: loadHistory
      summary: Add the jobs of end records from an accounting log, unless the history has them. For managers.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/LogRecords"}}}}
      responses:
        "200": {description: "They are stored.", content: {application/json: {schema: {$ref: "#/components/schemas/LogLoaded"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/history/{id}:
    get:
      operationId: getFinished
      summary: Give all that is known of a job that has ended, or the outcomes so far of an array's elements.
      parameters:
        - {$ref: "#/components/parameters/JobID"}
      responses:
        "200": {description: "The job.", content: {application/json: {schema: {$ref: "#/components/schemas/FinishedDetail"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/history/{id}/resubmission:
    post:
      operationId: resubmitFailed
      summary: Submit an array's failed elements as a new array, up to 30 days after its end. For its owner.
      parameters:
        - {$ref: "#/components/parameters/JobID"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Resubmission"}}}}
      responses:
        "200": {description: "The new array.", content: {application/json: {schema: {$ref: "#/components/schemas/Submitted"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/health/history:
    get:
      operationId: getHistoryState
      summary: Say what is wrong with the history, if anything.
      responses:
        "200": {description: "Its state.", content: {application/json: {schema: {$ref: "#/components/schemas/HistoryState"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/usage:
    get:
      operationId: getUsage
      summary: Add up what the finished jobs that the caller may see have used.
      parameters:
        - {name: by, in: query, schema: {type: string, enum: [user, group, account, queue, backend]}, description: "Give the sums for each party of this kind."}
        - {name: step, in: query, schema: {type: string, enum: [hour, day, week, month]}, description: "Divide the period, in the server's time zone. Hours are for up to a week."}
        - {name: since, in: query, schema: {type: integer, format: int64, minimum: 0}, description: "The start of the period."}
        - {name: until, in: query, schema: {type: integer, format: int64, minimum: 0}, description: "Its end."}
        - {name: user, in: query, schema: {type: array, items: {type: string}}, description: "Only the jobs of these users."}
        - {name: group, in: query, schema: {type: array, items: {type: string}}, description: "Only the jobs of these groups."}
        - {name: account, in: query, schema: {type: array, items: {type: string}}, description: "Only the jobs of these accounts."}
        - {name: queue, in: query, schema: {type: array, items: {type: string}}, description: "Only the jobs of these queues."}
        - {name: backend, in: query, schema: {type: array, items: {type: string}}, description: "Only the jobs of these backends."}
      responses:
        "200": {description: "The sums.", content: {application/json: {schema: {$ref: "#/components/schemas/Usage"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: importUsage
      summary: Replace the past use that fair share has from one source, wholly or not at all. For managers.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PastUse"}}}}
      responses:
        "200": {description: "It is stored.", content: {application/json: {schema: {$ref: "#/components/schemas/UsageImported"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/config/{kind}:
    get:
      operationId: listObjects
      summary: List the server, or each queue, node or backend.
      parameters:
        - {name: kind, in: path, required: true, schema: {$ref: "#/components/schemas/Kind"}, description: "What to list."}
      responses:
        "200": {description: "The objects.", content: {application/json: {schema: {$ref: "#/components/schemas/Objects"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/config:
    post:
      operationId: configure
      summary: Apply one qmgr directive, wholly or not at all.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Directive"}}}}
      responses:
        "200": {description: "It is stored.", content: {application/json: {schema: {$ref: "#/components/schemas/Configured"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/config/batch:
    post:
      operationId: configureAll
      summary: Apply up to 500 directives for nodes in order, each wholly or not at all.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}}
      responses:
        "200": {description: "One result for each directive, with the node's name as its id.", content: {application/json: {schema: {$ref: "#/components/schemas/Results"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/shutdown:
    post:
      operationId: shutDown
      summary: Stop the server. Running jobs carry on. For managers.
      responses:
        "200": {description: "The server is stopping.", content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/events:
    get:
      operationId: followEvents
      summary: Follow changes to jobs, nodes and the configuration.
      parameters:
        - {name: Last-Event-ID, in: header, schema: {type: string}, description: "The id after which to resume."}
      responses:
        "200": {description: "Server-sent events. The data of each is an Event in JSON.", content: {text/event-stream: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/torque:
    get:
      operationId: readTorqueDoor
      summary: Say whether this host's daemon serves programs that are linked to libtorque.
      responses:
        "200": {description: "On a joined host, that host's own state.", content: {application/json: {schema: {$ref: "#/components/schemas/TorqueDoor"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: relayTorque
      summary: Carry one connection of Torque's batch protocol. For a joined host's daemon, on behalf of a user.
      parameters:
        - {$ref: "#/components/parameters/Upgrade"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TorqueRelay"}}}}
      responses:
        "101": {$ref: "#/components/responses/Stream"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/health:
    get:
      operationId: checkHealth
      summary: Succeed unless the last write to the database failed, which gives 503.
      responses:
        "200": {description: "All is well.", content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/metrics:
    get:
      operationId: readMetrics
      summary: Give metrics.
      responses:
        "200": {description: "Prometheus's text format.", content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/backup:
    get:
      operationId: backUp
      summary: Give an archive for pbsgate restore. For the server's owner.
      responses:
        "200": {description: "A gzipped tar archive.", content: {application/gzip: {schema: {type: string, format: binary}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/openapi:
    get:
      operationId: describe
      summary: Give this document.
      responses:
        "200": {description: "OpenAPI 3.", content: {application/yaml: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/hosts:
    get:
      operationId: listHosts
      summary: List the hosts that have joined.
      responses:
        "200": {description: "The hosts.", content: {application/json: {schema: {$ref: "#/components/schemas/Hosts"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/hosts/invitations/{id}:
    delete:
      operationId: revokeInvitation
      summary: Void a reusable invitation. For managers.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}, description: "The invitation's id."}
      responses:
        "200": {description: "It is void.", content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/hosts/invitations:
    get:
      operationId: listInvitations
      summary: List the reusable invitations. For managers.
      responses:
        "200": {description: "The invitations, without their tokens.", content: {application/json: {schema: {$ref: "#/components/schemas/Invitations"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: inviteHost
      summary: Make a token with which one host, or a list of them, can join. For the server's owner.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Invite"}}}}
      responses:
        "200": {description: "The token.", content: {application/json: {schema: {$ref: "#/components/schemas/Invitation"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/hosts/{name}/revocation:
    post:
      operationId: revokeHost
      summary: Shut a host out. For managers.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, description: "The host's name."}
      responses:
        "200": {description: "It is shut out.", content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/hosts/join:
    post:
      operationId: join
      summary: Join, with an invitation's secret as the bearer token.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Join"}}}}
      responses:
        "200": {description: "The host's certificate.", content: {application/json: {schema: {$ref: "#/components/schemas/Membership"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/hosts/renewal:
    post:
      operationId: renew
      summary: Renew the calling host's certificate. For a joined host's daemon.
      responses:
        "200": {description: "The new certificate.", content: {application/json: {schema: {$ref: "#/components/schemas/Membership"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/hosts/link:
    post:
      operationId: openHostLink
      summary: Wait for files to copy. For a joined host's daemon.
      parameters:
        - {name: version, in: query, schema: {type: string}, description: "The daemon's version."}
        - {$ref: "#/components/parameters/Upgrade"}
      responses:
        "101": {$ref: "#/components/responses/Stream"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/leader:
    get:
      operationId: getLeader
      summary: Say which server leads. Each server answers on its TLS port, with no credential.
      responses:
        "200": {description: "What this server knows.", content: {application/json: {schema: {$ref: "#/components/schemas/Leadership"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/servers:
    get:
      operationId: listServers
      summary: List the servers, with each one's lag.
      parameters:
        - {name: check, in: query, schema: {type: boolean}, description: "Also compare their machines. For managers."}
      responses:
        "200": {description: "The servers.", content: {application/json: {schema: {$ref: "#/components/schemas/Servers"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: enlistServer
      summary: Ask for a copy of the state, and then a vote. For a host that has joined as a server.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Enlistment"}}}}
      responses:
        "200": {description: "It has its place.", content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/servers/{name}:
    delete:
      operationId: removeServer
      summary: Take a server out. The leader hands over instead, and answers 503. For the servers' owner.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, description: "The server's name."}
      responses:
        "200": {description: "It is out.", content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/nodes/{name}/diagnosis:
    get:
      operationId: diagnoseNode
      summary: Ask a native node's daemon about itself. For operators, and for root on that node.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, description: "The node, or localhost for the caller's."}
      responses:
        "200": {description: "Its answer.", content: {application/json: {schema: {$ref: "#/components/schemas/Diagnosis"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/nodes/{name}/link:
    post:
      operationId: openNodeLink
      summary: Take jobs. For a node's daemon.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, description: "The host's name."}
        - {$ref: "#/components/parameters/Upgrade"}
      responses:
        "101": {$ref: "#/components/responses/Stream"}
        default: {$ref: "#/components/responses/Refusal"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "On the TLS port: a running job's token, or an invitation's secret."}
  parameters:
    JobID: {name: id, in: path, required: true, schema: {type: string}, description: "A job id, such as 7, 7.head, 8[] or 8[2]."}
    Upgrade: {name: Upgrade, in: header, required: true, schema: {type: string, enum: [pbsgate/1]}, description: "The protocol of the stream."}
  responses:
    Stream: {description: "The connection has become a two-way stream, whose format is private to pbsgate's own programs."}
    Refusal:
      description: 400 for a malformed request, 403 for a lack of rights, 404 for an unknown job, queue or node, 429 past the caller's share of the server (nothing was done; try again), 500 and 503 for the server's faults, and 422 for the rest.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Text:
      description: Any bytes. They are a string if they are UTF-8.
      oneOf:
        - {type: string}
        - {type: object, required: [base64], properties: {base64: {type: string, format: byte}}}
    Kind: {type: string, enum: [server, queue, node, backend, reservation, user, group, account, qos]}
    Command: {type: string, enum: [create, delete, set, unset]}
    HostRole: {type: string, enum: [node, submit, server]}
    State: {type: string, enum: [Q, H, W, R, S, C]}
    Empty: {type: object}
    Error:
      type: object
      required: [code, message]
      properties:
        code: {type: integer, description: "Torque's error number."}
        message: {type: string, description: "The whole text."}
        subject: {type: string}
        detail: {type: string}
        hint: {type: string}
    Position:
      type: object
      properties:
        file: {type: string}
        line: {type: integer}
        column: {type: integer}
    Finding:
      type: object
      required: [level, subject, reason]
      properties:
        level: {type: string, enum: [exact, approximated, ignored, refused]}
        position: {$ref: "#/components/schemas/Position"}
        subject: {type: string}
        reason: {type: string}
    Setting:
      type: object
      required: [name, value]
      properties:
        name: {type: string, description: "As in qstat -f, such as Job_Name, queue or Resource_List.nodes."}
        value: {$ref: "#/components/schemas/Text"}
        position: {$ref: "#/components/schemas/Position"}
    Submission:
      type: object
      properties:
        key: {type: string, description: "A repeat with the same key returns the first job."}
        script: {$ref: "#/components/schemas/Text"}
        command: {type: array, items: {$ref: "#/components/schemas/Text"}, description: "A program and its arguments, in place of a script."}
        settings: {type: array, items: {$ref: "#/components/schemas/Setting"}, description: "Directives in the script are not read."}
        environment: {type: array, items: {$ref: "#/components/schemas/Text"}, description: "NAME=value entries."}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        skip_zero: {type: boolean, description: "Keeps the job from getting the number 0."}
    Submitted:
      type: object
      required: [id]
      properties:
        id: {type: string}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
    Attribute:
      type: object
      required: [name, value]
      properties:
        name: {type: string}
        value: {$ref: "#/components/schemas/Text"}
        time: {type: boolean, description: "The value is a time."}
        members: {type: array, items: {type: string}, description: "The entries of a list."}
        read_only: {type: boolean}
    Job:
      type: object
      required: [id, name, user, queue, state]
      properties:
        id: {type: string}
        name: {$ref: "#/components/schemas/Text"}
        user: {type: string}
        queue: {type: string}
        state: {$ref: "#/components/schemas/State"}
        cpu_time: {type: string, description: "HH:MM:SS, once the job has started."}
        alike: {type: string, description: "In a compact list, the indexes of the waiting elements that this one stands for, such as 3-500."}
        attributes: {type: array, items: {$ref: "#/components/schemas/Attribute"}}
    JobList:
      type: object
      required: [server, dialect, jobs]
      properties:
        server: {type: string}
        dialect: {type: string, enum: [torque, pbspro]}
        jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}
    OutputPiece:
      type: object
      required: [state, offset]
      properties:
        state: {type: string, enum: [waiting, running, finished]}
        run: {type: integer, description: "Tells the runs of a job apart. Absent while it waits."}
        offset: {type: integer, description: "The place of data in the run's output."}
        data: {type: string, format: byte, description: "Up to 256 KiB, which may end within a character."}
        last: {type: boolean, description: "Ends a whole answer."}
        error: {$ref: "#/components/schemas/Error"}
    Samples:
      type: object
      required: [started, samples]
      properties:
        started: {type: integer, description: "Seconds since the epoch, or 0 if the job has not started."}
        samples: {type: array, items: {$ref: "#/components/schemas/Sample"}}
    Sample:
      type: object
      required: [seconds, memory, cpu_seconds]
      properties:
        seconds: {type: integer, description: "The job's walltime so far."}
        memory: {type: integer, description: "The most bytes that were seen in use since the sample before."}
        cpu_seconds: {type: number, description: "The job's CPU time so far."}
    Outcome:
      type: object
      properties:
        exit_status: {type: integer, description: "Absent if the job never ran. For an array, 0 if every element succeeded and 1 if not."}
        comment: {type: string}
    Action:
      type: object
      required: [jobs]
      properties:
        jobs: {type: array, items: {type: string}, description: "Job ids. For delete, all stands for every job that the caller controls."}
        key: {type: string, description: "A repeat with the same key, within five minutes, does only what is not done yet. Not for signal and message."}
        range: {type: string, description: "For delete, hold, release and alter: elements of the named arrays."}
        holds: {type: string, description: "For hold and release: letters from uos."}
        settings: {type: array, items: {$ref: "#/components/schemas/Setting"}, description: "For alter."}
        queue: {type: string, description: "For move."}
        signal: {type: string, description: "For signal: a name, a number, suspend or resume."}
        kill_delay: {type: integer, description: "For delete: the seconds between SIGTERM and SIGKILL."}
        purge: {type: boolean, description: "For delete: do not wait for the backend."}
        forget: {type: boolean, description: "For delete: unlist the job once it has ended, which it may have already."}
        text: {$ref: "#/components/schemas/Text"}
        streams: {type: string, description: "For message: o, e or oe."}
        hosts: {type: string, description: "For run: names joined by +."}
    Result:
      type: object
      required: [id]
      properties:
        id: {type: string}
        error: {$ref: "#/components/schemas/Error"}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
    Results:
      type: object
      required: [results]
      properties:
        results: {type: array, items: {$ref: "#/components/schemas/Result"}}
    Record:
      type: object
      required: [time, source, text]
      properties:
        time: {type: integer, format: int64}
        source: {type: string, description: "A for accounting, S for the server."}
        text: {$ref: "#/components/schemas/Text"}
    Trace:
      type: object
      required: [id, records]
      properties:
        id: {type: string}
        records: {type: array, items: {$ref: "#/components/schemas/Record"}}
    Section: {type: string, enum: [active, idle, blocked, completed], description: "An idle job competes for nodes, and a blocked one does not."}
    Line:
      type: object
      required: [time, capacity, weights, jobs]
      properties:
        time: {type: integer}
        capacity: {$ref: "#/components/schemas/Capacity"}
        weights: {$ref: "#/components/schemas/Priority"}
        jobs: {type: array, items: {$ref: "#/components/schemas/Standing"}}
    Capacity:
      type: object
      required: [nodes, up_nodes, busy_nodes, up_cores, busy_cores]
      properties:
        nodes: {type: integer}
        up_nodes: {type: integer, description: "Those that take jobs or still run some."}
        busy_nodes: {type: integer}
        up_cores: {type: integer}
        busy_cores: {type: integer, description: "On Slurm, also those of jobs that are not pbsgate's."}
    Priority:
      type: object
      required: [wait, queue, job, size, fair_share]
      properties:
        wait: {type: number}
        queue: {type: number}
        job: {type: number}
        size: {type: number}
        fair_share: {type: number, description: "As a weight, 1 if fair share is on."}
        expansion: {type: number}
        parties: {type: number, description: "The sum for the job's user, group, account and QOS."}
        system: {type: number, description: "What an operator has added."}
    Standing:
      type: object
      required: [id, name, user, group, queue, section, state, processors, nodes, submitted]
      properties:
        id: {type: string}
        name: {$ref: "#/components/schemas/Text"}
        user: {type: string}
        group: {type: string}
        account: {$ref: "#/components/schemas/Text"}
        queue: {type: string}
        qos: {type: string}
        precedence: {type: integer, description: "Set if an operator has put the job ahead of all that have less."}
        backend: {type: string}
        section: {$ref: "#/components/schemas/Section"}
        state: {$ref: "#/components/schemas/State"}
        holds: {type: string, description: "Letters from sou. A dependency is no hold here."}
        features: {type: array, items: {$ref: "#/components/schemas/Text"}, description: "The properties that the job asks of its first nodes."}
        elements: {type: integer, description: "For an array, the waiting elements that have no entry of their own."}
        processors: {type: integer}
        nodes: {type: integer, description: "The hosts that the job has, or else the chunks that it asks for."}
        walltime: {type: integer, description: "Seconds."}
        submitted: {type: integer}
        eligible: {type: integer}
        started: {type: integer}
        completed: {type: integer}
        elapsed: {type: integer, description: "Seconds."}
        cpu_time: {type: integer, description: "Seconds."}
        allocated: {type: array, items: {$ref: "#/components/schemas/HostShare"}, description: "The script runs on the first."}
        exit_status: {type: integer}
        removed: {type: boolean, description: "The job was deleted, or ended without running."}
        priority: {$ref: "#/components/schemas/Priority"}
        forecast: {$ref: "#/components/schemas/Forecast"}
        waits: {type: array, items: {$ref: "#/components/schemas/Wait"}, description: "In a line, an idle job on the native backend has none, and no forecast but a reservation."}
    Forecast:
      type: object
      required: [start, certainty]
      properties:
        start: {type: integer}
        certainty: {type: string, enum: [reserved, estimated, rough, not_before]}
        hosts: {type: array, items: {type: string}}
    Wait:
      type: object
      required: [cause, reason]
      properties:
        cause: {type: string, enum: [user_hold, system_hold, dependency, start_time, slot_limit, array_turn, queue_stopped, routing, scheduling_off, backend]}
        reason: {$ref: "#/components/schemas/Text"}
    Outlook:
      type: object
      required: [time, job, start_count, asks]
      properties:
        time: {type: integer}
        job: {$ref: "#/components/schemas/Standing"}
        handle: {type: string, description: "Slurm's id."}
        start_count: {type: integer}
        comment: {$ref: "#/components/schemas/Text"}
        tally: {$ref: "#/components/schemas/Tally"}
        asks: {type: array, items: {$ref: "#/components/schemas/Chunk"}}
        resources: {type: array, items: {$ref: "#/components/schemas/Attribute"}}
        offers: {type: array, items: {$ref: "#/components/schemas/Offer"}}
        advice: {type: array, items: {$ref: "#/components/schemas/Text"}}
    Tally:
      type: object
      required: [total, running, ended]
      properties:
        total: {type: integer}
        running: {type: integer}
        ended: {type: integer}
    Chunk:
      type: object
      required: [count, cores]
      properties:
        count: {type: integer}
        cores: {type: integer}
        gpus: {type: integer}
        memory: {type: integer, description: "Bytes."}
        features: {type: array, items: {$ref: "#/components/schemas/Text"}}
        whole_host: {type: boolean}
    HostShare:
      type: object
      required: [host, cores]
      properties:
        host: {type: string}
        cores: {type: integer}
        gpus: {type: integer}
        memory: {type: integer, description: "Bytes."}
    Offer:
      type: object
      required: [hosts, free_cores]
      properties:
        obstacle: {$ref: "#/components/schemas/Text"}
        hosts: {type: array, items: {type: string}}
        free_cores: {type: integer}
    Openings:
      type: object
      required: [time, user, group, openings]
      properties:
        time: {type: integer}
        user: {type: string}
        group: {type: string}
        openings: {type: array, items: {$ref: "#/components/schemas/Opening"}}
    Opening:
      type: object
      required: [hosts]
      properties:
        duration: {type: integer, description: "Seconds. Absent for no limit."}
        hosts: {type: array, items: {$ref: "#/components/schemas/HostShare"}}
    Statistics:
      type: object
      required: [time, since, capacity, total, parties]
      properties:
        time: {type: integer}
        since: {type: integer, description: "Jobs that ended earlier are left out."}
        only_own: {type: boolean, description: "The caller may not see others' jobs, so those are left out."}
        capacity: {$ref: "#/components/schemas/Capacity"}
        total: {$ref: "#/components/schemas/Workload"}
        parties: {type: array, items: {$ref: "#/components/schemas/Workload"}, description: "The one with the most use comes first."}
    Workload:
      type: object
      required: [idle, blocked, backlog, active, cores, outstanding, dedicated, cpu_time, ended, succeeded, timed, requested, wait, max_wait, expansion, max_expansion, accuracy]
      properties:
        name: {$ref: "#/components/schemas/Text"}
        idle: {type: integer}
        blocked: {type: integer}
        backlog: {type: number, description: "The core-seconds that the idle jobs ask for."}
        active: {type: integer}
        cores: {type: integer, description: "Those of the active jobs."}
        outstanding: {type: number, description: "The core-seconds that are left to the active jobs."}
        dedicated: {type: number, description: "The core-seconds that active and ended jobs have held."}
        cpu_time: {type: number, description: "The seconds that they used of those."}
        ended: {type: integer}
        succeeded: {type: integer, description: "The ended jobs with the status 0."}
        timed: {type: integer, description: "The ended jobs with a walltime."}
        requested: {type: number, description: "The core-seconds that the timed jobs asked for."}
        wait: {type: number, description: "The seconds that the ended jobs waited in all, from when they were eligible."}
        max_wait: {type: number}
        expansion: {type: number, description: "The sum of (wait + run time) / walltime over the timed jobs."}
        max_expansion: {type: number}
        accuracy: {type: number, description: "The sum of run time / walltime over the timed jobs, up to 1 for each."}
    Overview:
      type: object
      required: [time, server, user, operator, sees_all, backends, queues]
      properties:
        time: {type: integer}
        server: {type: string}
        user: {type: string, description: "The caller."}
        operator: {type: boolean, description: "The caller may drain nodes and control others' jobs."}
        sees_all: {type: boolean, description: "The caller may see others' jobs."}
        backends: {type: array, items: {$ref: "#/components/schemas/BackendLoad"}}
        queues: {type: array, items: {$ref: "#/components/schemas/QueueLoad"}}
    BackendLoad:
      type: object
      required: [name, native, works, nodes]
      properties:
        name: {type: string}
        native: {type: boolean}
        works: {type: boolean, description: "False while Slurm does not answer, or while all native nodes are down."}
        nodes: {type: array, items: {$ref: "#/components/schemas/NodeLoad"}}
        running: {type: array, items: {$ref: "#/components/schemas/RunningUse"}, description: "The use that is not in the history yet, of the jobs that the caller may see."}
    RunningUse:
      type: object
      required: [since, cores]
      properties:
        since: {type: integer, description: "The mean start of the running jobs that started in one quarter of an hour."}
        cores: {type: integer}
    NodeLoad:
      type: object
      required: [name, cores]
      properties:
        name: {type: string}
        cores: {type: integer}
        used_cores: {type: integer, description: "Those of all jobs, also the ones that the caller may not see."}
        gpus: {type: integer}
        used_gpus: {type: integer}
        memory: {type: integer, description: "Bytes."}
        used_memory: {type: integer, description: "The bytes that jobs have been given."}
        features: {type: array, items: {$ref: "#/components/schemas/Text"}}
        down: {type: boolean}
        offline: {type: boolean}
        note: {$ref: "#/components/schemas/Text"}
        message: {$ref: "#/components/schemas/Text"}
    QueueLoad:
      type: object
      required: [name, enabled, started, running, queued, held]
      properties:
        name: {type: string}
        backend: {type: string, description: "Absent for a routing queue."}
        enabled: {type: boolean}
        started: {type: boolean}
        running: {type: integer}
        queued: {type: integer}
        held: {type: integer, description: "Includes those that wait for their start time."}
    Listing:
      type: object
      required: [running, waiting, total, jobs]
      properties:
        running: {type: integer, description: "The matches that run, whatever stage was asked for."}
        waiting: {type: integer, description: "The matches that wait, likewise."}
        total: {type: integer, description: "The jobs on all pages."}
        jobs: {type: array, items: {$ref: "#/components/schemas/ListedJob"}}
    ListedJob:
      type: object
      required: [id, name, user, queue, state, cores, submitted]
      properties:
        id: {type: string}
        name: {$ref: "#/components/schemas/Text"}
        user: {type: string}
        queue: {type: string}
        state: {type: string, description: "qstat's letter."}
        cores: {type: integer}
        submitted: {type: integer}
        walltime: {type: integer, description: "Seconds."}
        elapsed: {type: integer, description: "Seconds."}
        comment: {$ref: "#/components/schemas/Text"}
        tally: {$ref: "#/components/schemas/Tally"}
    Details:
      type: object
      properties:
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        after: {type: array, items: {$ref: "#/components/schemas/Link"}}
        before: {type: array, items: {$ref: "#/components/schemas/Link"}}
        elements: {$ref: "#/components/schemas/Elements"}
    Link:
      type: object
      required: [id, type]
      properties:
        id: {type: string}
        type: {type: string, enum: [after, afterok, afternotok, afterany]}
        met: {type: boolean}
    Elements:
      type: object
      properties:
        queued: {type: string, description: "Like the others, indexes in the form of qsub -t."}
        held: {type: string}
        running: {type: string}
        succeeded: {type: string}
        failed: {type: string}
        removed: {type: string, description: "Those that ended without running."}
    Script:
      type: object
      properties:
        script: {$ref: "#/components/schemas/Text"}
        command: {type: array, items: {$ref: "#/components/schemas/Text"}}
    Shares:
      type: object
      required: [enabled, interval, depth, decay, shares]
      properties:
        enabled: {type: boolean}
        interval: {type: integer, description: "Seconds."}
        depth: {type: integer}
        decay: {type: number}
        equivalents: {type: boolean, description: "Memory is charged as cores."}
        relative: {type: boolean, description: "Use is weighed as a part of its target."}
        totals: {type: array, items: {type: number}, description: "Core hours in each interval, the present one first."}
        shares: {type: array, items: {$ref: "#/components/schemas/Share"}}
    Share:
      type: object
      required: [kind, name, used, target, intervals]
      properties:
        kind: {type: string, enum: [user, group, account, queue, qos]}
        name: {$ref: "#/components/schemas/Text"}
        used: {type: number, description: "Percent of all use, after decay."}
        target: {type: number, description: "Percent: the party's own, or else the default of its kind."}
        bound: {type: string, enum: [floor, ceiling], description: "A floor only raises priority, a ceiling only lowers it."}
        intervals: {type: array, items: {type: number}, description: "Percent of each interval's use."}
    Object:
      type: object
      required: [name, attributes]
      properties:
        name: {type: string}
        attributes: {type: array, items: {$ref: "#/components/schemas/Attribute"}, nullable: true}
    Objects:
      type: object
      required: [server, objects]
      properties:
        server: {type: string}
        objects: {type: array, items: {$ref: "#/components/schemas/Object"}}
    Change:
      type: object
      required: [name]
      properties:
        name: {type: string}
        operator: {type: string, enum: ["=", "+=", "-="]}
        value: {type: string, description: "Commas separate the members of a list."}
    Directive:
      type: object
      required: [command, kind]
      properties:
        command: {$ref: "#/components/schemas/Command"}
        kind: {$ref: "#/components/schemas/Kind"}
        name: {type: string, description: "Absent for the server."}
        key: {type: string, description: "A repeat with the same key, within five minutes, is not applied again."}
        changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
    Batch:
      type: object
      required: [directives]
      properties:
        directives: {type: array, items: {$ref: "#/components/schemas/Directive"}}
        stop_at_refusal: {type: boolean, description: "Leaves the directives after a refused one undone."}
    Diagnosis:
      type: object
      required: [node, server, quiet_seconds, daemon, jobs, assigned_cores]
      properties:
        node: {type: string}
        server: {type: string}
        quiet_seconds: {type: integer, description: "How long the server had not heard from the node."}
        message: {$ref: "#/components/schemas/Text"}
        daemon: {$ref: "#/components/schemas/NodeDaemon"}
        jobs: {type: array, items: {$ref: "#/components/schemas/NodeJob"}}
        assigned_cores: {type: integer}
    NodeDaemon:
      type: object
      description: Sizes are in bytes.
      properties:
        host: {$ref: "#/components/schemas/Text"}
        version: {$ref: "#/components/schemas/Text"}
        pid: {type: integer}
        active_seconds: {type: integer, format: int64}
        site_folder: {$ref: "#/components/schemas/Text"}
        scripts: {type: array, items: {type: string}, description: "The prologues and epilogues in that folder."}
        spool: {$ref: "#/components/schemas/Text"}
        spool_blocks: {type: integer, format: int64}
        update_seconds: {type: integer, format: int64}
        status_update_time: {type: integer, format: int64}
        prologue_seconds: {type: integer, format: int64}
        check_script: {$ref: "#/components/schemas/Text"}
        check_seconds: {type: integer, format: int64}
        down_on_error: {type: boolean}
        cpus: {type: integer}
        load: {type: number}
        memory: {type: integer, format: int64}
        free_memory: {type: integer, format: int64}
        swap: {type: integer, format: int64}
        free_swap: {type: integer, format: int64}
    NodeJob:
      type: object
      required: [id, state]
      properties:
        id: {type: string}
        state: {type: string, enum: [PRERUN, RUNNING, SUSPEND, EXITING, EXITED]}
        session: {type: integer}
        cpu_seconds: {type: integer, format: int64}
        memory: {type: integer, format: int64}
        virtual_memory: {type: integer, format: int64}
    FinishedJob:
      type: object
      required: [id, name, user, queue, exit_status, outcome, reason, ended]
      properties:
        id: {type: string}
        user: {type: string}
        group: {type: string}
        queue: {type: string}
        name: {$ref: "#/components/schemas/Text"}
        account: {$ref: "#/components/schemas/Text"}
        project: {$ref: "#/components/schemas/Text"}
        reason: {$ref: "#/components/schemas/Text"}
        backend: {type: string, description: "torque for a job from another server's log."}
        exit_status: {type: integer, nullable: true}
        signal: {type: integer, description: "The one that the exit status names."}
        outcome: {type: string, enum: [succeeded, failed, killed, out_of_time, out_of_memory, deleted, dropped, not_started, lost, requeued, ""], description: "Empty for an array that has yet to end."}
        run: {type: integer, description: "Counts the job's starts, up to this one."}
        superseded: {type: boolean, description: "The job went on after this run."}
        submitted: {type: integer, format: int64}
        eligible: {type: integer, format: int64}
        started: {type: integer, format: int64}
        ended: {type: integer, format: int64}
        hosts: {type: array, items: {type: string}}
        cores: {type: integer}
        gpus: {type: integer}
        walltime_limit: {type: integer, format: int64, description: "Seconds."}
        walltime: {type: integer, format: int64, description: "Seconds."}
        cpu_time: {type: number, nullable: true, description: "Seconds, or null if it was not measured."}
        efficiency: {type: number, nullable: true, description: "CPU time over core time."}
        memory_limit: {type: integer, format: int64, description: "Bytes."}
        memory: {type: integer, format: int64, description: "Bytes."}
        virtual_memory: {type: integer, format: int64, description: "Bytes."}
        attributes: {type: array, items: {$ref: "#/components/schemas/Attribute"}}
    History:
      type: object
      required: [jobs]
      properties:
        jobs: {type: array, items: {$ref: "#/components/schemas/FinishedJob"}}
        next: {type: string, description: "Set if there are more jobs."}
        total: {type: integer}
        incomplete: {type: string, description: "Why some jobs may be missing for now."}
    FinishedDetail:
      type: object
      required: [job]
      properties:
        job: {$ref: "#/components/schemas/FinishedJob"}
        earlier_runs: {type: array, items: {$ref: "#/components/schemas/FinishedJob"}}
        fit: {type: string, description: "A value for -l that would have fitted."}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        array: {$ref: "#/components/schemas/ArraySummary"}
        incomplete: {type: string, description: "Why some jobs may be missing for now."}
    ArraySummary:
      type: object
      required: [total, unfinished, outcomes, failed]
      properties:
        total: {type: integer}
        unfinished: {type: integer}
        outcomes: {type: array, items: {$ref: "#/components/schemas/ArrayGroup"}}
        failed: {type: string, description: "Indexes, as qsub -t takes them."}
    ArrayGroup:
      type: object
      required: [outcome, count, indexes]
      properties:
        outcome: {type: string, enum: [succeeded, failed, killed, out_of_time, out_of_memory, deleted, dropped, not_started, lost, requeued]}
        count: {type: integer}
        indexes: {type: string}
    Resubmission:
      type: object
      properties:
        key: {type: string, description: "Makes a repeated request return the first one's array."}
    LogRecords:
      type: object
      required: [lines]
      properties:
        lines: {type: array, items: {$ref: "#/components/schemas/Text"}, maxItems: 2000}
        backend: {type: string, description: "What the jobs are put down to. By default torque."}
    LogLoaded:
      type: object
      required: [added, known, too_old]
      properties:
        added: {type: integer}
        known: {type: integer}
        too_old: {type: integer}
    HistoryState:
      type: object
      required: [days]
      properties:
        days: {type: integer, description: "For how long jobs are kept."}
        loading: {type: boolean, description: "The server is loading its own accounting logs."}
        problem: {type: string}
        cure: {type: string}
    Usage:
      type: object
      required: [rows, total]
      properties:
        rows: {type: array, items: {$ref: "#/components/schemas/UsageRow"}}
        total: {$ref: "#/components/schemas/UsageRow"}
        own_only: {type: boolean, description: "Only the caller's jobs are counted."}
        incomplete: {type: string, description: "Why some jobs may be missing for now."}
    UsageRow:
      type: object
      required: [name, jobs, core_hours, gpu_hours]
      properties:
        start: {type: integer, format: int64, description: "That of the step."}
        name: {$ref: "#/components/schemas/Text"}
        jobs: {type: integer, format: int64}
        failed: {type: integer, format: int64}
        core_hours: {type: number}
        gpu_hours: {type: number}
        mean_wait: {type: number, description: "Seconds."}
        longest_wait: {type: integer, format: int64, description: "Seconds."}
        efficiency: {type: number, nullable: true, description: "CPU time over core time."}
    PastUse:
      type: object
      required: [source, runs]
      properties:
        source: {type: string, description: "A name of 1 to 255 bytes."}
        runs: {type: array, items: {$ref: "#/components/schemas/PastRun"}, description: "An empty list removes the source."}
    PastRun:
      type: object
      required: [user, cores, start, end]
      properties:
        user: {type: string}
        group: {type: string}
        account: {type: string}
        queue: {type: string}
        qos: {type: string, description: "The one that the job asked for. The server applies its rules and defaults."}
        cores: {type: integer, minimum: 1, maximum: 1048576}
        gpus: {type: integer, minimum: 0}
        memory: {type: integer, format: int64, minimum: 0, description: "The bytes that the job asked for."}
        start: {type: integer, format: int64, description: "Seconds since the epoch."}
        end: {type: integer, format: int64, description: "Seconds since the epoch."}
    UsageImported:
      type: object
      required: [counted]
      properties:
        counted: {type: integer, description: "The runs that ended in the last 180 days. The rest are left out."}
    Configured:
      type: object
      properties:
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
    Event:
      type: object
      required: [type, time]
      properties:
        type: {type: string, enum: [ready, resync, job, config, node]}
        time: {type: integer, format: int64}
        job: {$ref: "#/components/schemas/JobChange"}
        config: {$ref: "#/components/schemas/ConfigChange"}
        node: {$ref: "#/components/schemas/NodeChange"}
    NodeChange:
      type: object
      required: [name, backend, change, down, offline]
      properties:
        name: {type: string}
        backend: {type: string}
        change: {type: string, enum: [down, up, offline, online]}
        down: {type: boolean, description: "The node's state after the change."}
        offline: {type: boolean, description: "The node's state after the change."}
        reason: {$ref: "#/components/schemas/Text"}
    JobChange:
      type: object
      required: [id, user, queue, state]
      properties:
        id: {type: string}
        user: {type: string}
        queue: {type: string}
        state: {$ref: "#/components/schemas/State"}
        previous: {$ref: "#/components/schemas/State"}
        exit_status: {type: integer}
    ConfigChange:
      type: object
      required: [command, kind, name]
      properties:
        command: {$ref: "#/components/schemas/Command"}
        kind: {$ref: "#/components/schemas/Kind"}
        name: {type: string}
    Health:
      type: object
      required: [status]
      properties:
        status: {type: string, enum: [ok]}
    Terminal:
      type: object
      required: [side]
      properties:
        side: {type: string, enum: [user, job]}
    Task:
      type: object
      required: [host]
      properties:
        host: {type: string}
    TorqueDoor:
      type: object
      required: [port, socket, server]
      properties:
        port: {type: integer, description: "The server's torque_port, or 0 while that is not set."}
        socket: {type: string, description: "The path of trqauthd's socket."}
        server: {type: string, description: "The server's name."}
        problem: {type: string, description: "Why the daemon does not have the port or the socket."}
    TorqueRelay:
      type: object
      required: [address]
      properties:
        address: {type: string, description: "The HOST or HOST:PORT by which the client would connect again."}
    Copy:
      type: object
      required: [kind, path]
      properties:
        kind: {type: string, enum: [deliver, put, get]}
        path: {$ref: "#/components/schemas/Text"}
        name: {$ref: "#/components/schemas/Text"}
        umask: {type: integer}
        append: {type: boolean}
        size: {type: integer, description: "The stream's length. With it, a delivery that breaks off replaces nothing."}
        since: {type: integer, description: "A file at the path that was written at or after this time stays."}
        unique: {$ref: "#/components/schemas/Text"}
    LateDelivery:
      type: object
      required: [ticket, copy]
      properties:
        ticket: {type: string}
        copy: {$ref: "#/components/schemas/Copy"}
    UndeliveredList:
      type: object
      required: [files]
      properties:
        files: {type: array, items: {$ref: "#/components/schemas/Undelivered"}}
        silent_hosts: {type: array, items: {type: string}, description: "Nodes that keep more, and do not answer."}
    Undelivered:
      type: object
      required: [name, job, stream, size, host, path, expires]
      properties:
        name: {type: string}
        job: {type: string}
        stream: {type: string, enum: [stdout, stderr]}
        size: {type: integer}
        host: {type: string}
        path: {$ref: "#/components/schemas/Text"}
        destination: {$ref: "#/components/schemas/Text"}
        expires: {type: integer}
    Invite:
      type: object
      required: [name, role, seconds]
      properties:
        name: {type: string}
        role: {$ref: "#/components/schemas/HostRole"}
        seconds: {type: integer, description: "How long the token holds. With 0, a reusable one holds until it is revoked."}
        reusable: {type: boolean, description: "The name is then a list, such as c[001-300], whose hosts can join again."}
    Invitation:
      type: object
      required: [token]
      properties:
        token: {type: string, description: "HOST:PORT,FINGERPRINT,SECRET"}
        id: {type: string, description: "That of a reusable one."}
    ReusableInvitation:
      type: object
      required: [id, hosts, role, created]
      properties:
        id: {type: string}
        hosts: {type: string}
        role: {$ref: "#/components/schemas/HostRole"}
        created: {type: integer, format: int64}
        expires: {type: integer, format: int64}
    Invitations:
      type: object
      required: [invitations]
      properties:
        invitations: {type: array, items: {$ref: "#/components/schemas/ReusableInvitation"}}
    Join:
      type: object
      required: [public_key, cores]
      properties:
        public_key: {type: string, format: byte, description: "Ed25519."}
        cores: {type: integer, description: "Sizes a node that is not configured yet."}
        name: {type: string, description: "Chooses among the names of a reusable invitation."}
        server: {$ref: "#/components/schemas/JoiningServer"}
    JoiningServer:
      type: object
      required: [host, address, uid]
      properties:
        host: {type: string, description: "The name of its machine."}
        address: {type: string, description: "HOST:PORT"}
        uid: {type: integer, description: "That of the user who will run it."}
    Enlistment:
      type: object
      required: [address]
      properties:
        address: {type: string, description: "HOST:PORT"}
    Leadership:
      type: object
      required: [term, leader, addresses]
      properties:
        term: {type: integer, format: int64, description: "Rises with each change of leader."}
        leader: {type: string, description: "One of the addresses, or empty while none is known."}
        addresses: {type: array, items: {type: string}, nullable: true, description: "Null for a single server."}
    Servers:
      type: object
      required: [term, leader, servers]
      properties:
        term: {type: integer, format: int64}
        leader: {type: string, description: "Its name."}
        servers: {type: array, items: {$ref: "#/components/schemas/ServerStatus"}}
    ServerStatus:
      type: object
      required: [name, host, address, state, votes, lag, version]
      properties:
        name: {type: string}
        host: {type: string, description: "The name of its machine."}
        address: {type: string, description: "Empty for a single server."}
        state: {type: string, enum: [leader, standby, joining, unreachable]}
        votes: {type: boolean, description: "It counts towards a majority."}
        lag: {type: integer, format: int64, description: "The changes that it has yet to apply."}
        version: {type: string}
        trouble: {type: string}
        differences: {type: array, items: {type: string}, description: "How its machine is unlike the leader's."}
    Membership:
      type: object
      required: [name, role, certificate]
      properties:
        name: {type: string}
        role: {$ref: "#/components/schemas/HostRole"}
        certificate: {type: string, format: byte, description: "DER."}
        secret: {type: string, format: byte, description: "The cluster's. Only a server gets it, when it joins."}
    Host:
      type: object
      required: [name, role, connected, revoked, expires]
      properties:
        name: {type: string}
        role: {$ref: "#/components/schemas/HostRole"}
        connected: {type: boolean}
        revoked: {type: boolean}
        version: {type: string, description: "That of its daemon, once that has connected to this run of the server."}
        expires: {type: integer, format: int64}
    Hosts:
      type: object
      required: [hosts]
      properties:
        hosts: {type: array, items: {$ref: "#/components/schemas/Host"}, nullable: true}
