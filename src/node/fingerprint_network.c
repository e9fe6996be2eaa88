#include "node/fingerprint.h"

#include "base/address.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <net/route.h>
#include <stdio.h>

struct host_address {
    char device[IF_NAMESIZE];
    struct ip ip;
    bool is_loopback;
};

struct host_addresses {
    VEC_OF(struct host_address);
};

static bool is_link_local(const struct ip *ip)
{
    if (ip->family == AF_INET)
        return ip->bytes[0] == 169 && ip->bytes[1] == 254;
    return ip->bytes[0] == 0xfe && (ip->bytes[1] & 0xc0) == 0x80;
}

/* In the order of preference: IPv4, then IPv6. Link-local addresses are of no use to other hosts. */
static int list_addresses(struct host_addresses *out, struct error *err)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return error_errno(err, "list the network interfaces");
    static const sa_family_t families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; i < ARRAY_LEN(families); i++)
        for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
            struct host_address address = {.is_loopback = one->ifa_flags & IFF_LOOPBACK};
            if (!one->ifa_addr || one->ifa_addr->sa_family != families[i] || !(one->ifa_flags & IFF_UP) ||
                !ip_from_sockaddr(one->ifa_addr, &address.ip, NULL) || is_link_local(&address.ip))
                continue;
            snprintf(address.device, sizeof address.device, "%s", one->ifa_name);
            vec_push(out, address);
        }
    freeifaddrs(all);
    return 0;
}

/* The device of the default route, for IPv4 or else for IPv6; or NULL. */
static char *default_route_device(void)
{
    char device[IF_NAMESIZE], target[33], mask[9];
    AUTO(strlist_clear) struct strlist v4 = {0};
    fingerprint_read_lines("/proc/net/route", &v4);
    vec_each (line, &v4)
        if (sscanf(*line, "%15s %8s %*s %*s %*s %*s %*s %8s", device, target, mask) == 3 &&
            text_equal(mask, "00000000"))
            return text_dup(device);

    AUTO(strlist_clear) struct strlist v6 = {0};
    fingerprint_read_lines("/proc/net/ipv6_route", &v6);
    vec_each (line, &v6)
        if (sscanf(*line, "%32s %2s %*s %*s %*s %*s %*s %*s %*s %15s", target, mask, device) == 3 &&
            text_equal(mask, "00") && !text_equal(device, "lo"))
            return text_dup(device);
    return NULL;
}

static char *choose_device(const struct node_config *config, const struct host_addresses *addresses)
{
    if (!text_is_empty(config->network_interface))
        return text_dup(config->network_interface);
    char *device = default_route_device();
    vec_each (address, addresses)
        if (!device && !address->is_loopback)
            device = text_dup(address->device);
    return device ? device : text_dup("lo");
}

static struct node_network *network_of(struct node *node, const char *device, int64_t speed)
{
    vec_each (network, &node->resources.networks)
        if (text_equal(network->device, device))
            return network;
    struct node_network *network = vec_add(&node->resources.networks);
    *network = (struct node_network){.mode = text_dup("host"), .device = text_dup(device), .speed = speed};
    return network;
}

/* Offers the addresses that match, under the network's name. Returns how many there are. */
static size_t offer(struct node *node, const struct node_config *config,
                    const struct host_addresses *addresses, const struct host_network_config *wanted)
{
    struct cidr range;
    bool has_range = !text_is_empty(wanted->cidr) && cidr_parse(wanted->cidr, &range);
    size_t count = 0;
    vec_each (address, addresses) {
        if ((!text_is_empty(wanted->interface) && !text_equal(wanted->interface, address->device)) ||
            (has_range && !cidr_contains(&range, &address->ip)))
            continue;
        struct node_network *network = network_of(node, address->device, config->network_speed);
        vec_push(&network->addresses, (struct node_address){
                                          .family = text_dup(address->ip.family == AF_INET ? "ipv4" : "ipv6"),
                                          .alias = text_dup(wanted->name),
                                          .address = text_dup(ip_text(&address->ip).text),
                                          .reserved_ports = text_dup(wanted->reserved_ports),
                                      });
        count++;
    }
    return count;
}

static int offer_default(struct node *node, const struct node_config *config,
                         const struct host_addresses *addresses, struct error *err)
{
    AUTO(free_text) char *device = choose_device(config, addresses);
    struct host_network_config wanted = {.name = (char *)"default", .interface = device};
    vec_each (network, &config->host_networks)
        if (text_equal(network->name, "default"))
            wanted = *network;
    if (offer(node, config, addresses, &wanted) == 0)
        return error_of_kind(
            err, ERROR_INVALID,
            "client: \"%s\" is no interface that is up and has an address: set network_interface",
            text_or(wanted.interface, text_or_empty(wanted.cidr)));
    strmap_set(&node->attributes, "unique.network.ip-address",
               node->resources.networks.items[0].addresses.items[0].address);
    return 0;
}

int fingerprint_networks(struct node *node, const struct node_config *config, struct error *err)
{
    AUTO(free_vec) struct host_addresses addresses = {0};
    if (list_addresses(&addresses, err) < 0 || offer_default(node, config, &addresses, err) < 0)
        return -1;
    vec_each (network, &config->host_networks) {
        if (!text_equal(network->name, "default"))
            offer(node, config, &addresses, network);
        struct node_host_network *listed = map_put(&node->host_networks, network->name);
        text_set(&listed->name, network->name);
        text_set(&listed->cidr, network->cidr);
        text_set(&listed->interface, network->interface);
        text_set(&listed->reserved_ports, network->reserved_ports);
    }
    return 0;
}
