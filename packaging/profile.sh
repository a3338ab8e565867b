# Puts pbsgate's qsub, qstat and the rest ahead of any others. To keep the others, move $PATH to the front.
case ":$PATH:" in
*:/usr/lib/pbsgate/bin:*) ;;
*) [ ! -d /usr/lib/pbsgate/bin ] || export PATH="/usr/lib/pbsgate/bin:$PATH" ;;
esac
