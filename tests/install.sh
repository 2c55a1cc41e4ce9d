# A fresh clone installs, uninstalls and packs. The installation, the tarball and the wheel each work with the clone gone.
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
  local unneeded=(--exclude=incremental --exclude=./tmp "--exclude=./glibc-*")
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
  # The commands are compiled again for the old glibc, and optimizing them would take most of a minute.
  in_clone dist wheel "${old_glibc[@]}" CARGO="cargo --config profile.release.package.volley-tools.opt-level=0"
  mv clone/build/volley-*.whl .
  mkdir "else where" && tar -C "else where" --strip-components=1 -xf clone/build/volley-*.tar.gz
}

without_rust() {
  PATH=/usr/bin:/bin
  with_cmake "$1"
}

# on_old_glibc PREFIX: a job whose launcher, program and library all have the old glibc's loader and libraries.
on_old_glibc() {
  local loader=("$old_root"/lib64/ld-linux-*)
  "$1/bin/mpicc" --sysroot="$old_root" {-B,-L}"$old_root/usr/lib64" -Wl,-rpath-link,"$old_root/lib64:$old_root/usr/lib64" \
    "$root/tests/project/hello.c" -o old
  local old=("${loader[0]}" --library-path "$old_root/lib64:$old_root/usr/lib64")
  LD_BIND_NOW=1 "${old[@]}" "$1/bin/mpiexec" --timeout 60 -n 3 "${old[@]}" ./old
}

in_venv() {
  PATH="$scratch/a venv/bin:/usr/bin:/bin"
  "$@"
}
venv_files() { find "a venv" ! -type d ! -name '*.pyc' -o -name '*volley*' | sort; }
uninstall_wheel() { pip -q uninstall -y volley && venv_files | diff files-before -; }

# Without micromamba, which fetches the old glibc, this machine's stands in.
old_root=$(cd "$root" && realpath -m "${CARGO_TARGET_DIR:-target}/glibc-2.28")
if has "an old glibc" micromamba; then
  [[ -d $old_root ]] || "$root/packaging/sysroot" 2.28 "$old_root"
  ln -s "$old_root" old-glibc
  old_glibc=(GLIBC_ROOT="$scratch/old-glibc")
else
  old_glibc=(GLIBC_ROOT=/ GLIBC="$(getconf GNU_LIBC_VERSION | cut -d ' ' -f 2)")
fi

clone
expect "make install" 0 "Installed in" in_clone install PREFIX="$scratch/installed"
expect "make uninstall" 0 "left: stage/opt/lib/other\.$" stage_and_uninstall
expect "make dist wheel" 0 "\.tar\.gz.*-py3-none-manylinux_.*\.whl" unpack
rm -rf clone
expect "a CMake project on the installation" 0 "Found MPI_C: $scratch/installed.* 0 tests failed out of $languages" \
  without_rust "$scratch/installed"
rm -rf installed
expect "a CMake project on the tarball" 0 "Found MPI_C: $scratch/else where.* 0 tests failed out of $languages" \
  without_rust "$scratch/else where"
[[ ! -e old-glibc ]] || expect "the tarball on glibc 2.28" 0 "^3 of 3 ranks on Volley$" on_old_glibc "$scratch/else where"

python3 -m venv "a venv" && "a venv/bin/pip" -q install mpi4py==4.1.2 2> /dev/null ||
  { skip "the wheel: mpi4py cannot be installed"; exit 0; }
venv_files > files-before
sed -n '/^# app.py/,/^```/{/^```/!p}' "$root/docs/using.md" > app.py
expect "pip install" 0 "" in_venv pip install --no-index volley-*.whl
expect "mpi4py finds the wheel" 0 "^3 ranks, sum 3 on Volley" in_venv mpiexec --timeout 60 -n 3 python app.py
sed -n '/^from mpi4py.futures/,/^```/{/^```/!p}' "$root/docs/spawning.md" > pool.py
expect "a pool of processes with no launcher" 0 "^10000$" in_venv timeout 60 python pool.py
expect "a CMake project on the wheel" 0 "Found MPI_C: $scratch/a venv.* 0 tests failed out of $languages" \
  without_rust "$scratch/a venv"
expect "pip uninstall" 0 "" in_venv uninstall_wheel
