# Build systems find Volley with no change to a project, in a prefix whose path has spaces.
source "$(dirname "$0")/common.bash"
prefix="$scratch/an mpi prefix"
PREFIX=$prefix DESTDIR='' "$root/packaging/install" "$build" > /dev/null
greeting='3 of 3 ranks on Volley$'

launch() { "$prefix/bin/mpiexec" --timeout 60 -n 3 "$@"; }

# with_meson FOLDER: without Volley's pkg-config files, Meson asks the wrappers.
with_meson() {
  rm -rf meson
  PATH=$prefix/bin:$PATH PKG_CONFIG_LIBDIR=$1 meson setup meson "$root/tests/project"
  for language in c cpp $([[ ! -e $prefix/bin/mpifort ]] || echo fortran); do
    ninja -C meson "hello_$language"
    launch "meson/hello_$language" | grep "$greeting"
  done
}

with_autoconf() {
  cp -r "$root/tests/project" autoconf && cd autoconf
  export PATH=$prefix/bin:$PATH
  autoconf && ./configure CC=mpicc && make && launch ./hello
}

with_pkg_config() {
  eval "cc \"\$root/tests/project/hello.c\" $(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs "$1")"
  launch ./a.out
}

with_shown_command() {
  sh -c "$("$prefix/bin/mpicc" -show "$root/tests/project/hello.c" -o shown)"
  launch ./shown
}

with_module() {
  eval "$(MODULEPATH=$prefix/share/modulefiles modulecmd sh load volley)"
  [[ $(command -v mpicc) == "$prefix/bin/mpicc" && $MPI_HOME == "$prefix" ]]
  mpicc "$root/tests/project/hello.c" -o module && mpiexec -n 3 ./module
}

expect "mpicc -show" 0 "$greeting" with_shown_command
has CMake cmake c++ && expect CMake 0 "100% tests passed" with_cmake "$prefix"
has Meson meson ninja c++ && expect "Meson, by the wrappers" 0 "$greeting" with_meson /nonexistent
has Meson meson ninja c++ pkg-config && expect "Meson, by pkg-config" 0 "$greeting" with_meson "$prefix/lib/pkgconfig"
has Autoconf autoconf && expect Autoconf 0 "$greeting" with_autoconf
has pkg-config pkg-config && expect pkg-config 0 "$greeting" with_pkg_config mpi
has "the module file" modulecmd && expect "the module file" 0 "$greeting" with_module
true
