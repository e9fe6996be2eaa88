#include "base/helper_program.h"

#include "base/text.h"

#include <libgen.h>
#include <limits.h>
#include <unistd.h>

char *helper_program_path(const char *name, struct error *err)
{
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0) {
        error_errno(err, "find %s: read /proc/self/exe", name);
        return NULL;
    }
    const char *directory = dirname(self);
    static const char *const places[] = {"", "/../libexec/muster"};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        AUTO(free_text) char *path = text_format("%s%s/%s", directory, places[i], name);
        if (access(path, X_OK) == 0)
            return TAKE(path);
    }
    error_of_kind(err, ERROR_NOT_FOUND,
                  "the program %s is neither in %s nor in %s%s: muster is not fully installed", name,
                  directory, directory, places[1]);
    return NULL;
}
