# Alert rules for Prometheus. They take the scrape job to be named pbsgate, as it is in prometheus.yml.
groups:
  - name: pbsgate
    rules:
      - alert: PbsgateServerDown
        expr: up{job="pbsgate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The server at {{ $labels.instance }} does not answer."
          description: "Running jobs carry on, but none starts. Run pbsgate status there, and read the server's log."
      - alert: PbsgateDatabaseFailing
        expr: increase(pbsgate_commit_failures_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The server at {{ $labels.instance }} cannot write its database."
          description: "It refuses changes. Make room on the state folder's disk."
      - alert: PbsgateDatabaseSlow
        expr: rate(pbsgate_commit_duration_seconds_sum[10m]) / rate(pbsgate_commit_duration_seconds_count[10m]) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A write to the database takes {{ $value | humanizeDuration }}."
          description: "Each qsub waits as long. See what else uses the state folder's disk."
      - alert: PbsgateDatabaseNotShrinking
        expr: pbsgate_database_free_bytes > 2^28 and pbsgate_database_free_bytes > 0.6 * pbsgate_database_bytes
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The database does not give back {{ $value | humanize1024 }}B of free space."
          description: "The server's log says why. Its disk may lack the room for a copy."
      - alert: PbsgateBackendDown
        expr: pbsgate_backend_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The backend {{ $labels.backend }} can start no jobs."
          description: "Slurm does not answer, or all native nodes are down. Run pbsgate doctor."
      - alert: PbsgateNodeDown
        # Somebody already knows of a node that is offline, and a whole backend has an alert of its own.
        expr: (pbsgate_node_down unless pbsgate_node_offline) and ignoring (node) pbsgate_backend_up == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The node {{ $labels.node }} is down."
          description: "See pbsnodes {{ $labels.node }}. Marking it offline ends this alert."
      - alert: PbsgateManyCoresUnavailable
        expr: >-
          sum without (state) (pbsgate_cores{state="unavailable"}) / sum without (state) (pbsgate_cores) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the cores of {{ $labels.backend }} are out of service."
          description: "pbsnodes -ln lists the nodes, with their notes."
      - alert: PbsgateJobsWaitLong
        expr: pbsgate_longest_wait_seconds > 3 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A job in the queue {{ $labels.queue }} has waited for {{ $value | humanizeDuration }}."
          description: "Find it with showq, and ask checkjob why."
      - alert: PbsgateIdleWhileJobsWait
        expr: >-
          sum by (job, instance) (pbsgate_cores{state="used"}) == 0
          and max by (job, instance) (pbsgate_longest_wait_seconds) > 900
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Jobs wait at {{ $labels.instance }}, and none runs."
          description: "Scheduling may be off, a queue stopped, or the nodes reserved. Ask checkjob about one of them."
