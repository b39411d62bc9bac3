/* What Debian's libstdc++ and libgcc expect of glibc, and OP-TEE's runtime lacks. */

#include <compiler.h>
#include <link.h>

/* The start of glibc's structure. */
struct found {
    unsigned long flags, start, end, link_map, eh_frame;
};

static int find_tables(struct dl_phdr_info *module, size_t size __unused, void *found)
{
    for (int index = 0; index < module->dlpi_phnum && !module->dlpi_name[0]; index++)
        if (module->dlpi_phdr[index].p_type == PT_GNU_EH_FRAME)
            ((struct found *)found)->eh_frame = module->dlpi_addr + module->dlpi_phdr[index].p_vaddr;
    return 0;
}

/* Only the TA itself throws. */
int _dl_find_object(void *address, struct found *found);
int _dl_find_object(void *address __unused, struct found *found)
{
    *found = (struct found){0};
    dl_iterate_phdr(find_tables, found);
    return found->eh_frame ? 0 : -1;
}
