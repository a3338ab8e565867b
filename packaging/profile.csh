# Puts pbsgate's qsub, qstat and the rest ahead of any others. To keep the others, move ${PATH} to the front.
if ( -d /usr/lib/pbsgate/bin && ":${PATH}:" !~ *:/usr/lib/pbsgate/bin:* ) then
	setenv PATH "/usr/lib/pbsgate/bin:${PATH}"
endif
