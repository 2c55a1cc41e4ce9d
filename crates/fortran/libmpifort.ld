/* A linker script, installed as libmpifort.so. The object tells Volley where the output's own sentinels are. */
INPUT(volleyfort-startup.o libvolleyfort.so.1 libmpi.so.12)
