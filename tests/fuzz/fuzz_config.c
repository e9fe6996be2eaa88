/* An agent's configuration file, as far as reading it needs no other file and no name server. */
#include "fuzz/fuzz.h"

#include "agent/config_addresses.h"
#include "base/file.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(close_fd) int fd = memfd_create("config", MFD_CLOEXEC);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    AUTO(free_text) char *path = text_format("/proc/self/fd/%d", fd);
    AUTO(config_files_clear) struct config_files files = {0};
    AUTO(agent_config_clear) struct agent_config config = {0};
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    config_files_read(&files, path, &config, &diagnostics);
    config_expand_addresses(&config, &files, &diagnostics);
    config_files_hide_secrets(&files, &diagnostics);
    return 0;
}
