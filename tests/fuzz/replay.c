/* Stands in for libFuzzer: feeds the target each file named on the command line. */
#include "fuzz/fuzz.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static void replay(const char *path)
{
    FILE *file = fopen(path, "rbe");
    struct stat status;
    if (!file || fstat(fileno(file), &status) < 0)
        err(EXIT_FAILURE, "%s", path);

    /* Not a byte more than the input, so that ASan sees a read past its end. */
    size_t size = (size_t)status.st_size;
    uint8_t *data = malloc(size);
    if (!data || fread(data, 1, size, file) != size)
        err(EXIT_FAILURE, "%s", path);
    fclose(file);

    fprintf(stderr, "replaying %s\n", path);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        replay(argv[i]);
    return EXIT_SUCCESS;
}
