# Published names are shared by independent jobs, are private, and go with their owner.
source "$(dirname "$0")/common.bash"
"$build/bin/mpicc" -Wall -Wextra -Werror -I "$root/c-tests" "$root/tests/names/names.c" -o names
mkdir home elsewhere
export HOME=$scratch/home
unset VOLLEY_NAMES_FOLDER
folder=home/.volley-names-$(id -u)
files() { ls -A "$folder" | wc -l; }

expect "another job finds a name" 0 '^the port$' ./names publish=a "run=$build/bin/mpiexec -n 1 ./names lookup=a"
expect "and cannot take it" failure 'a running process has published.*MPI_ERR_SERVICE' \
  ./names publish=a 'run=./names publish=a'
expect "MPI_Finalize ends a name" failure 'MPI_ERR_NAME' ./names publish=b finalize 'run=./names lookup=b'
expect "an owner is killed, and leaves a child" 137 '' ./names publish=c publish=d publish=e fork die
expect "its names have gone" failure 'no running process has published.*MPI_ERR_NAME' ./names lookup=c
expect "and are free" 0 '^the port$' ./names publish=d lookup=d
expect "no file is left" 0 '^0$' files

expect "the folder is private" 0 '^700$' stat -c %a "$folder"
expect "a setting chooses another" failure 'MPI_ERR_NAME' ./names publish=f 'run=VOLLEY_NAMES_FOLDER=elsewhere ./names lookup=f'
expect "which must exist" failure 'missing.*No such file.*VOLLEY_NAMES_FOLDER' env VOLLEY_NAMES_FOLDER=missing ./names publish=g
chmod 750 "$folder"
expect "a folder that others can enter is refused" failure 'mode is 750, but must be 700' ./names publish=h
rm -r "$folder"; ln -s ../elsewhere "$folder"
expect "and so is a link" failure 'could not keep published names' ./names publish=h
rm "$folder"; mkdir -m 700 "$folder"
if chown 1 "$folder" 2> /dev/null; then
  expect "and another user's folder" failure 'belongs to user 1' ./names lookup=h
fi
expect "a user with no home has names too" 0 '^the port$' env HOME=/nonexistent ./names "publish=$scratch" "run=./names lookup=$scratch"
