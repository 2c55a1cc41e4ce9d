// The same program, compiled as C++.
#include "hello.c"
