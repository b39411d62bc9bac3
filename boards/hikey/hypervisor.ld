/* It runs wherever the shim finds room. */
BASE = 0;
CORES = 8;
INCLUDE el2.ld
