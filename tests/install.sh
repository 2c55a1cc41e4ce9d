# A fresh clone installs, uninstalls and packs. The installation and the tarball each work with the clone gone.
source "$(dirname "$0")/common.bash"
has "installing" git cmake c++ || exit 0
git -C "$root" rev-parse --git-dir &> /dev/null || { skip "installing: this is no git checkout"; exit 0; }
profile=$(< "$build/profile")
fortran='' languages=2
[[ ! -e $build/bin/mpifort ]] || fortran=fortran languages=3
project=$scratch/project
cp -r "$root/tests/project" "$project"

# The clone gets a copy of cargo's results and the times of files that equal ours, and builds one ABI, to save minutes.
clone() {
  git clone -q "file://$root" clone
  mkdir clone/target
  local unneeded=(--exclude=incremental --exclude=./tmp)
  [[ $profile == dev ]] || unneeded+=(--exclude=debug)
  (cd "$root" && tar -C "${CARGO_TARGET_DIR:-target}" -c "${unneeded[@]}" .) | tar -C clone/target -x
  (cd clone && git ls-tree -r -t -z --name-only HEAD) | while IFS= read -r -d '' path; do
    if [[ -d $root/$path ]] || cmp -s "$root/$path" "clone/$path"; then touch -r "$root/$path" "clone/$path"; fi
  done
}

in_clone() { env -u CARGO_TARGET_DIR -u MAKEFLAGS make -C clone PROFILE="$profile" ABIS= FORTRAN="$fortran" "$@"; }

stage_and_uninstall() {
  mkdir -p stage/opt/lib && touch stage/opt/lib/other
  in_clone install DESTDIR="$scratch/stage" PREFIX=/opt
  [[ -x stage/opt/bin/mpiexec && -f stage/opt/lib/libmpi.so.12 ]]
  in_clone uninstall DESTDIR="$scratch/stage" PREFIX=/opt
  echo "left: $(find stage ! -type d -o -name '*volley*')."
}

unpack() {
  in_clone dist
  mkdir "else where" && tar -C "else where" --strip-components=1 -xf clone/build/volley-*.tar.gz
}

without_rust() {
  PATH=/usr/bin:/bin
  with_cmake "$1"
}

clone
expect "make install" 0 "Installed in" in_clone install PREFIX="$scratch/installed"
expect "make uninstall" 0 "left: stage/opt/lib/other\.$" stage_and_uninstall
expect "make dist" 0 "\.tar\.gz" unpack
rm -rf clone
expect "a CMake project on the installation" 0 "Found MPI_C: $scratch/installed.* 0 tests failed out of $languages" \
  without_rust "$scratch/installed"
rm -rf installed
expect "a CMake project on the tarball" 0 "Found MPI_C: $scratch/else where.* 0 tests failed out of $languages" \
  without_rust "$scratch/else where"
