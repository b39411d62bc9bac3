/* The tool defines BASE, from board.toml. */
CORES = 4;
INCLUDE el2.ld
