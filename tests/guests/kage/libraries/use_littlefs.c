#include "lfs.h"
#include "workloads.h"

#define BLOCK_SIZE 512
#define BLOCKS 40
#define FILES 4
#define FILE_SIZE (TEXT_SIZE / FILES)
#define RECORD_SIZE 128

static uint8_t disk[BLOCKS][BLOCK_SIZE];

static int read_disk(const struct lfs_config *unused, lfs_block_t block, lfs_off_t offset, void *data, lfs_size_t size)
{
    (void)unused;
    memcpy(data, &disk[block][offset], size);
    return 0;
}

static int write_disk(const struct lfs_config *unused, lfs_block_t block, lfs_off_t offset, const void *data, lfs_size_t size)
{
    (void)unused;
    memcpy(&disk[block][offset], data, size);
    return 0;
}

static int erase_disk(const struct lfs_config *unused, lfs_block_t block)
{
    (void)unused;
    memset(disk[block], 0xff, BLOCK_SIZE);
    return 0;
}

static int sync_disk(const struct lfs_config *unused)
{
    (void)unused;
    return 0;
}

static const struct lfs_config config = {
    .read = read_disk, .prog = write_disk, .erase = erase_disk, .sync = sync_disk,
    .read_size = 16, .prog_size = 16, .block_size = BLOCK_SIZE, .block_count = BLOCKS,
    .cache_size = 64, .lookahead_size = 16, .block_cycles = 500,
};

struct output run_littlefs(void)
{
    static const char *const names[FILES] = {"logs/a", "logs/b", "logs/c", "logs/d"};
    lfs_t system;
    lfs_file_t file;
    assert(lfs_format(&system, &config) == 0 && lfs_mount(&system, &config) == 0 && lfs_mkdir(&system, "logs") == 0);
    for (int number = 0; number < FILES; number++) {
        assert(lfs_file_open(&system, &file, "new", LFS_O_WRONLY | LFS_O_CREAT) == 0);
        for (int at = 0; at < FILE_SIZE; at += RECORD_SIZE)
            assert(lfs_file_write(&system, &file, text + number * FILE_SIZE + at, RECORD_SIZE) == RECORD_SIZE);
        assert(lfs_file_close(&system, &file) == 0 && lfs_rename(&system, "new", names[number]) == 0);
    }
    assert(lfs_unmount(&system) == 0 && lfs_mount(&system, &config) == 0);
    for (int number = 0; number < FILES; number++) {
        assert(lfs_file_open(&system, &file, names[number], LFS_O_RDONLY) == 0);
        assert(lfs_file_read(&system, &file, unpacked + number * FILE_SIZE, FILE_SIZE) == FILE_SIZE);
        assert(lfs_file_close(&system, &file) == 0 && lfs_remove(&system, names[number]) == 0);
    }
    assert(lfs_unmount(&system) == 0);
    return (struct output){disk, sizeof disk};
}
