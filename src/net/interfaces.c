#include "net/interfaces.h"

#include "base/file.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>

enum {
    ROUTE_TABLE_MAX_BYTES = 16 << 20
};

static void read_lines(const char *path, struct strlist *lines)
{
    AUTO(buf_clear) struct buf text = {0};
    file_read(path, ROUTE_TABLE_MAX_BYTES, &text, NULL);
    strlist_split(lines, buf_text(&text), '\n');
}

char *interfaces_default_device(void)
{
    char device[IF_NAMESIZE], target[33], mask[9];
    AUTO(strlist_clear) struct strlist v4 = {0};
    read_lines("/proc/net/route", &v4);
    vec_each (line, &v4)
        if (sscanf(*line, "%15s %8s %*s %*s %*s %*s %*s %8s", device, target, mask) == 3 &&
            text_equal(mask, "00000000"))
            return text_dup(device);

    AUTO(strlist_clear) struct strlist v6 = {0};
    read_lines("/proc/net/ipv6_route", &v6);
    vec_each (line, &v6)
        if (sscanf(*line, "%32s %2s %*s %*s %*s %*s %*s %*s %*s %15s", target, mask, device) == 3 &&
            text_equal(mask, "00") && !text_equal(device, "lo"))
            return text_dup(device);
    return NULL;
}

static unsigned prefix_length(const struct sockaddr *netmask)
{
    struct ip mask = {0};
    unsigned bits = 0;
    if (netmask && ip_from_sockaddr(netmask, &mask, NULL))
        for (size_t i = 0; i < sizeof mask.bytes; i++)
            bits += (unsigned)__builtin_popcount(mask.bytes[i]);
    return bits;
}

int interfaces_read(struct interface_addresses *out, struct error *err)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return error_errno(err, "list the network interfaces");
    AUTO(free_text) char *default_device = interfaces_default_device();
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        struct interface_address found = {.flags = one->ifa_flags,
                                          .has_default_route = text_equal(one->ifa_name, default_device)};
        if (!one->ifa_addr || !ip_from_sockaddr(one->ifa_addr, &found.address.ip, NULL))
            continue;
        found.address.bits = prefix_length(one->ifa_netmask);
        snprintf(found.name, sizeof found.name, "%s", one->ifa_name);
        vec_push(out, found);
    }
    freeifaddrs(all);
    return 0;
}

void interfaces_list(struct interface_addresses *out)
{
    interfaces_read(out, NULL);
}
