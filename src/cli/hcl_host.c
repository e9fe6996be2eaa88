#include "cli/hcl_host.h"

#include "base/entropy.h"
#include "base/file.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static enum hcl_path_kind path_kind(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return HCL_PATH_MISSING;
    return S_ISREG(status.st_mode)   ? HCL_PATH_FILE
           : S_ISDIR(status.st_mode) ? HCL_PATH_DIRECTORY
                                     : HCL_PATH_OTHER;
}

struct hcl_host hcl_host_of_machine(void)
{
    static char working_directory[PATH_MAX];
    return (struct hcl_host){
        .working_directory = getcwd(working_directory, sizeof working_directory),
        .home = getenv("HOME"),
        .read_file = file_read,
        .list_directory = directory_list,
        .path_kind = path_kind,
        .fill_random = entropy_fill,
    };
}
