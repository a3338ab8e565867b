# Runs a plain job and an array through batchtools' Torque functions, then finds and kills a running array.
options(batchtools.verbose = FALSE, batchtools.progress = FALSE)
library(batchtools)

writeLines(c(
  "#!/bin/bash",
  "#PBS -N <%= job.name %>",
  "#PBS -o <%= log.file %>",
  "#PBS -l walltime=600,nodes=1:ppn=1,vmem=2000M",
  "#PBS -q batch",
  "#PBS -j oe",
  "<%= if (array.jobs) sprintf('#PBS -t 1-%i', nrow(jobs)) else '' %>",
  paste(file.path(R.home("bin"), "Rscript"), "-e 'batchtools::doJobCollection(\"<%= uri %>\")'")
), "torque.tmpl")

reg = makeRegistry("registry", conf.file = NA)
reg$cluster.functions = makeClusterFunctionsTORQUE("torque.tmpl", scheduler.latency = 0, fs.latency = 0)
batchMap(function(n) {
  if (n > 3) Sys.sleep(600)
  cat("squaring", n, "\n")
  list(square = n^2, job = Sys.getenv("PBS_JOBID"))
}, n = 1:5)

say = function(...) writeLines(paste(c(...), collapse = " "))
submitArray = function(ids) submitJobs(data.frame(job.id = ids, chunk = 1L), resources = list(chunks.as.arrayjobs = TRUE))
report = function(title, ids) {
  results = reduceResultsList(ids)
  say(title, sapply(results, `[[`, "square"), identical(sapply(results, `[[`, "job"), getJobStatus(ids)$batch.id))
}

submitJobs(1)
submitArray(2:3)
stopifnot(waitForJobs(1:3, sleep = 0.5))
report("plain:", 1)
report("array:", 2:3)
while (nrow(findOnSystem()) > 0) Sys.sleep(0.2)
say("logs:", identical(grepLogs(1:3, "squaring")$matches, sprintf("squaring %d ", 1:3)))

submitArray(4:5)
while (nrow(findRunning()) < 2) Sys.sleep(0.2)
say("running:", nrow(findRunning(4:5)))
say("killed:", sum(killJobs(4:5)$killed))
