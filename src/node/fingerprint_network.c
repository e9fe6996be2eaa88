#include "node/fingerprint.h"

#include "base/address.h"
#include "net/interfaces.h"

#include <net/if.h>

static bool is_link_local(const struct ip *ip)
{
    if (ip->family == AF_INET)
        return ip->bytes[0] == 169 && ip->bytes[1] == 254;
    return ip->bytes[0] == 0xfe && (ip->bytes[1] & 0xc0) == 0x80;
}

/* In the order of preference: IPv4, then IPv6. Link-local addresses are of no use to other hosts. */
static int list_addresses(struct interface_addresses *out, struct error *err)
{
    AUTO(free_vec) struct interface_addresses all = {0};
    if (interfaces_read(&all, err) < 0)
        return -1;
    static const sa_family_t families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; i < ARRAY_LEN(families); i++)
        vec_each (one, &all)
            if (one->address.ip.family == families[i] && (one->flags & IFF_UP) &&
                !is_link_local(&one->address.ip))
                vec_push(out, *one);
    return 0;
}

static char *choose_device(const struct node_config *config, const struct interface_addresses *addresses)
{
    if (!text_is_empty(config->network_interface))
        return text_dup(config->network_interface);
    char *device = interfaces_default_device();
    vec_each (address, addresses)
        if (!device && !(address->flags & IFF_LOOPBACK))
            device = text_dup(address->name);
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
                    const struct interface_addresses *addresses, const struct host_network_config *wanted)
{
    struct cidr range;
    bool has_range = !text_is_empty(wanted->cidr) && cidr_parse(wanted->cidr, &range);
    size_t count = 0;
    vec_each (address, addresses) {
        if ((!text_is_empty(wanted->interface) && !text_equal(wanted->interface, address->name)) ||
            (has_range && !cidr_contains(&range, &address->address.ip)))
            continue;
        struct node_network *network = network_of(node, address->name, config->network_speed);
        vec_push(&network->addresses,
                 (struct node_address){
                     .family = text_dup(address->address.ip.family == AF_INET ? "ipv4" : "ipv6"),
                     .alias = text_dup(wanted->name),
                     .address = text_dup(ip_text(&address->address.ip).text),
                     .reserved_ports = text_dup(wanted->reserved_ports),
                 });
        count++;
    }
    return count;
}

static int offer_default(struct node *node, const struct node_config *config,
                         const struct interface_addresses *addresses, struct error *err)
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
    AUTO(free_vec) struct interface_addresses addresses = {0};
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
