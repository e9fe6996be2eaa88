#include "keeper/descriptors.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/resource.h>

enum {
    SET_ASIDE = 64,
    OWN = 24,
    FOR_ADOPTED_RUN = 3
};

/* -1 if none is free. */
static int lowest_free(void)
{
    AUTO(close_fd) int fd = open("/", O_PATH | O_CLOEXEC);
    return fd;
}

static size_t limit(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_cur;
}

static int refuse(struct error *err)
{
    return error_set(err, "the keeper is out of file descriptors (its limit is %zu)", limit());
}

/* The lowest free number is always the one given out, so this keeps runs out of the highest. */
int descriptors_allow_start(struct error *err)
{
    int lowest = lowest_free();
    return lowest < 0 || (size_t)lowest + SET_ASIDE > limit() ? refuse(err) : 0;
}

int descriptors_allow_adoption(size_t runs, struct error *err)
{
    size_t needed = OWN + FOR_ADOPTED_RUN * runs;
    if (needed <= limit())
        return 0;
    refuse(err);
    return error_wrap(err, "%zu tasks run on, but adopting them takes %zu descriptors", runs, needed);
}

bool descriptors_are_exhausted(void)
{
    return lowest_free() < 0;
}
