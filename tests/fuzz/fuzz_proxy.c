/* What strangers can send a sidecar: HTTP/2 on an exposed port, and the name in a certificate. */
#include "fuzz/fuzz.h"
#include "proxy/path_filter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct mesh_settings settings = {.paths = {&(struct registration_path){"/", .listener_port = 1}, 1}};
    struct path_filter *filter = path_filter_new(&settings, 1);
    const char *bytes = (const char *)data;
    if (path_filter_admits(filter, bytes, size / 2))
        path_filter_admits(filter, bytes + size / 2, size - size / 2);
    path_filter_free(filter);

    AUTO(free_text) char *uri = mem_dup(data, size);
    struct mesh_name name;
    mesh_name_parse(uri, &name);
    return 0;
}
