# What MPI-IO asks of the kernel, and what it does when the kernel refuses.
source "$(dirname "$0")/common.bash"
has "files" strace || exit 0
"$build/bin/mpicc" -Wall -Wextra -Werror -I "$root/c-tests" "$root/tests/files/write.c" -o write
mpiexec=(timeout -k 5 60 "$build/bin/mpiexec")

# syncs OPTION...: how often two ranks synchronize a file.
syncs() {
  rm -f data calls.*
  "${mpiexec[@]}" -n 2 strace -ff -y -o calls -e trace=fsync,fdatasync ./write data "$@" > /dev/null
  awk '/sync\(.*\/data>/ { count++ } END { print count + 0 }' calls.*
}
expect "closing synchronizes at each rank that wrote" 0 '^2$' syncs
expect "which may be just an aggregator" 0 '^1$' syncs cb_nodes=1
expect "but not again after MPI_File_sync" 0 '^2$' syncs sync
expect "nor if a hint declines" 0 '^0$' syncs 'sync_on_close= False'
expect "nor if nothing was written" 0 '^0$' syncs nothing
expect "nor if the file is deleted" 0 '^0$' syncs delete

# injecting CALL EFFECT OPTION...: runs two ranks, with a system call of the second tampered with.
injecting() {
  rm -f data
  "${mpiexec[@]}" -n 1 ./write data "${@:3}" : -n 1 strace -o calls -e "inject=$1:$2" ./write data "${@:3}"
}
expect "all ranks learn of a failure to synchronize" 0 '(close: [^/]*could not synchronize.*){2}' \
  injecting fdatasync error=EIO
expect "writes are right where the kernel refuses to copy into a mapping" 0 '(write: ok.*){2}' \
  injecting process_vm_readv error=EPERM

# The file system's type is the first word that fstatfs fills in.
on_nfs() {
  injecting fstatfs poke_exit=@arg2=6969000000000000 nothing
  grep F_SETFL calls
}
expect "a writable file on NFS bypasses the client's cache" 0 'O_DIRECT' on_nfs

# The disk holds the file's last page, which is written first, but not those that are then written through a mapping.
mkdir small
if unshare -rm mount -t tmpfs tmpfs small 2> /dev/null; then
  expect "a disk that fills up is an error at all ranks" 0 '(write: [^/]*could not write[^:]*: No space left.*){2}' \
    unshare -rm bash -c 'mount -t tmpfs -o size=256k tmpfs small && exec "$@"' - "${mpiexec[@]}" -n 2 ./write small/data
else
  skip "a disk that fills up: cannot mount one"
fi
