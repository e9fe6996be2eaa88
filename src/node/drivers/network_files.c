#include "node/drivers/network_files.h"

#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static int write_file(const struct run_request *request, const char *name, const struct buf *text, char **out,
                      struct error *err)
{
    AUTO(free_text) char *path = text_format("%s/.%s.%s", request->alloc_dir, request->id.task, name);
    AUTO(close_fd) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd < 0 || fchmod(fd, 0644) < 0)
        return error_errno(err, "create \"%s\"", path);
    if (file_write_all(fd, text->data, text->len, err) < 0)
        return error_wrap(err, "\"%s\"", path);
    *out = TAKE(path);
    return 0;
}

int network_write_hosts(const struct run_request *request, const struct strlist *extra_hosts, char **path,
                        struct error *err)
{
    if (text_is_empty(request->network.namespace_path) || text_is_empty(request->network.address))
        return 0;
    AUTO(buf_clear) struct buf text = {0};
    buf_add_text(&text, "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n");
    if (!text_is_empty(request->network.hostname))
        buf_printf(&text, "%s %s\n", request->network.address, request->network.hostname);
    for (size_t i = 0; extra_hosts && i < extra_hosts->len; i++) {
        const char *entry = text_or_empty(extra_hosts->items[i]), *colon = strchr(entry, ':');
        if (!colon || strpbrk(entry, "\r\n"))
            return error_of_kind(err, ERROR_INVALID, "extra_hosts entry \"%s\" must be name:address", entry);
        buf_printf(&text, "%s %.*s\n", colon + 1, (int)(colon - entry), entry);
    }
    return write_file(request, "hosts", &text, path, err);
}

static bool is_given(const struct strlist *list)
{
    return list && list->len > 0;
}

/* What the job leaves out stays as the host has it. */
static void add_setting(struct buf *text, const char *keyword, const struct strlist *given,
                        const struct strlist *host_lines)
{
    if (!is_given(given)) {
        vec_each (line, host_lines)
            if (text_starts_with(*line, keyword))
                buf_printf(text, "%s\n", *line);
        return;
    }
    AUTO(free_text)
    char *values = strlist_join(given, text_equal(keyword, "nameserver") ? "\nnameserver " : " ");
    buf_printf(text, "%s %s\n", keyword, values);
}

int network_write_resolver(const struct run_request *request, char **path, struct error *err)
{
    if (!is_given(request->network.dns_servers) && !is_given(request->network.dns_searches) &&
        !is_given(request->network.dns_options))
        return 0;
    AUTO(buf_clear) struct buf host = {0};
    AUTO(strlist_clear) struct strlist host_lines = {0};
    file_read("/etc/resolv.conf", 1 << 16, &host, NULL);
    strlist_split(&host_lines, buf_text(&host), '\n');

    AUTO(buf_clear) struct buf text = {0};
    add_setting(&text, "nameserver", request->network.dns_servers, &host_lines);
    add_setting(&text, "search", request->network.dns_searches, &host_lines);
    add_setting(&text, "options", request->network.dns_options, &host_lines);
    return write_file(request, "resolv.conf", &text, path, err);
}
