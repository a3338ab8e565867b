# Runs two jobs through batchtools' "sge" or "lsf" functions and its own template, then finds and kills running ones.
options(batchtools.verbose = FALSE, batchtools.progress = FALSE)
library(batchtools)

system = commandArgs(trailingOnly = TRUE)
make = list(sge = makeClusterFunctionsSGE, lsf = makeClusterFunctionsLSF)[[system]]
reg = makeRegistry("registry", conf.file = NA)
reg$cluster.functions = make(paste0(system, "-simple"), scheduler.latency = 0, fs.latency = 0)
reg$default.resources = list(queue = "batch", walltime = 630, memory = "1GB")
batchMap(function(n, variable) {
  if (n > 2) Sys.sleep(600)
  cat("squaring", n, "\n")
  list(square = n^2, job = Sys.getenv(variable))
}, n = 1:4, more.args = list(variable = c(sge = "JOB_ID", lsf = "LSB_JOBID")[[system]]))

say = function(...) writeLines(paste(c(...), collapse = " "))

submitJobs(1:2)
stopifnot(waitForJobs(1:2, sleep = 0.5))
results = reduceResultsList(1:2)
say("plain:", sapply(results, `[[`, "square"), identical(sapply(results, `[[`, "job"), getJobStatus(1:2)$batch.id))
while (nrow(findOnSystem()) > 0) Sys.sleep(0.2)
say("logs:", identical(grepLogs(1:2, "squaring")$matches, sprintf("squaring %d ", 1:2)))

submitJobs(3:4)
while (nrow(findRunning()) < 2) Sys.sleep(0.2)
say("running:", nrow(findRunning(3:4)))
say("killed:", sum(killJobs(3:4)$killed))
