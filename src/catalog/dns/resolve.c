#include "catalog/dns/resolve.h"

#include "base/encoding.h"

#include <string.h>

struct search {
    const struct catalog *catalog;
    const struct state *state;
    const struct dns_name *name;
    unsigned type;
    struct dns_records *records;
};

void dns_records_clear(struct dns_records *records)
{
    vec_each (record, records)
        free(record->text);
    vec_clear(records);
}

static bool asks_for(const struct search *search, enum dns_type type)
{
    return search->type == type || search->type == DNS_TYPE_ANY;
}

static bool is_in_datacenter(const struct search *search, const struct catalog_node *node)
{
    return !search->name->datacenter || text_equal_nocase(search->name->datacenter, node->datacenter);
}

static bool knows_datacenter(const struct search *search)
{
    if (!search->name->datacenter || catalog_has_datacenter(search->catalog, search->name->datacenter))
        return true;
    cursor_each (node, struct catalog_node, state_all(search->state, &catalog_nodes_table))
        if (is_in_datacenter(search, node)) /* One with capitals in its name. */
            return true;
    return false;
}

/* "<first>.<kind>.<datacenter>.<domain>" */
static char *name_under(const struct search *search, const char *first, const char *kind,
                        const struct catalog_node *node)
{
    const char *labels[] = {first, kind, node->datacenter, search->catalog->domain};
    return strlist_join(&(struct strlist){(char **)labels, ARRAY_LEN(labels)}, ".");
}

static void add_ip(const struct search *search, struct ip ip)
{
    enum dns_type type = ip.family == AF_INET ? DNS_TYPE_A : DNS_TYPE_AAAA;
    if (asks_for(search, type))
        vec_push(search->records, (struct dns_record){type, .ip = ip});
}

static void add_host(const struct search *search, const char *host)
{
    struct ip ip;
    if (ip_parse(host, &ip))
        add_ip(search, ip);
    else if (*host && (asks_for(search, DNS_TYPE_A) || search->type == DNS_TYPE_AAAA ||
                       search->type == DNS_TYPE_CNAME))
        vec_push(search->records, (struct dns_record){DNS_TYPE_CNAME, text_dup(host)});
}

static void add_service_record(const struct search *search, struct instance instance,
                               enum health_status status)
{
    const struct registration *service = &instance.entry->service;
    struct registration_weights weights =
        service->weights.passing ? service->weights : (struct registration_weights){1, 1};
    struct dns_record record = {
        DNS_TYPE_SRV,
        .port = (uint16_t)service->port,
        .weight = (uint16_t)(status == HEALTH_PASSING ? weights.passing : weights.warning),
    };
    if (!ip_parse(instance_address(instance), &record.ip)) {
        record.text = text_dup(instance_address(instance));
    } else if (text_is_empty(service->address) && !strchr(instance.node->name, ' ')) {
        record.text = name_under(search, instance.node->name, "node", instance.node);
    } else {
        AUTO(buf_clear) struct buf digits = {0};
        buf_add_hex(&digits, record.ip.bytes, record.ip.family == AF_INET ? 4 : 16);
        record.text = name_under(search, digits.data, "addr", instance.node);
    }
    vec_push(search->records, record);
}

static enum dns_outcome find_instances(const struct search *search, int index)
{
    enum dns_outcome outcome = DNS_NO_SUCH_NAME;
    struct cursor entries = state_find(search->state, &catalog_entries_table, index, KEY(search->name->name));
    for (struct instance instance = {0}; instances_next(search->state, &entries, &instance);) {
        enum health_status status = instance_status(instance);
        if (status == HEALTH_CRITICAL || !is_in_datacenter(search, instance.node) ||
            (search->name->tag && !instance_has_tag(instance, search->name->tag)))
            continue;
        outcome = DNS_FOUND;
        if (search->type == DNS_TYPE_SRV)
            add_service_record(search, instance, status);
        else
            add_host(search, instance_address(instance));
    }
    return outcome;
}

static enum dns_outcome find_node(const struct search *search)
{
    const struct catalog_node *node = catalog_nodes_find(search->state, search->name->name);
    if (!node || !is_in_datacenter(search, node))
        return DNS_NO_SUCH_NAME;
    add_host(search, text_or_empty(node->address));
    if (asks_for(search, DNS_TYPE_TXT))
        vec_each (pair, &node->meta)
            vec_push(search->records,
                     (struct dns_record){DNS_TYPE_TXT,
                                         text_format("%s=%s", pair->key, text_or_empty(pair->value))});
    return DNS_FOUND;
}

static enum dns_outcome describe_domain(const struct search *search)
{
    if (asks_for(search, DNS_TYPE_SOA))
        vec_push(search->records, (struct dns_record){DNS_TYPE_SOA});
    if (!asks_for(search, DNS_TYPE_NS))
        return DNS_FOUND;
    cursor_each (server, struct catalog_node,
                 state_find(search->state, &catalog_nodes_table, CATALOG_NODES_SERVING, NO_KEY)) {
        struct dns_record record = {DNS_TYPE_NS, name_under(search, server->name, "node", server)};
        ip_parse(text_or_empty(server->address), &record.ip);
        vec_push(search->records, record);
    }
    return DNS_FOUND;
}

/* A node's name, or else that of a service. */
static enum dns_outcome find_owner(const struct search *search)
{
    struct ip_text address = ip_text(&search->name->ip);
    const struct catalog_node *node = cursor_first(
        state_find(search->state, &catalog_nodes_table, CATALOG_NODES_BY_ADDRESS, KEY(address.text)));
    struct cursor entries =
        state_find(search->state, &catalog_entries_table, ENTRIES_BY_ADDRESS, KEY(address.text));
    struct instance instance = {0};
    if (!node && !instances_next(search->state, &entries, &instance))
        return DNS_NOT_OURS;
    if (asks_for(search, DNS_TYPE_PTR))
        vec_push(search->records,
                 (struct dns_record){DNS_TYPE_PTR, node ? name_under(search, node->name, "node", node)
                                                        : name_under(search, instance.entry->service.name,
                                                                     "service", instance.node)});
    return DNS_FOUND;
}

static enum dns_outcome find(const struct search *search)
{
    const struct dns_name *name = search->name;
    if (name->subject != DNS_FOREIGN && name->subject != DNS_REVERSE &&
        !replica_is_ready(search->catalog->replica))
        return DNS_CANNOT_TELL;
    if (!knows_datacenter(search))
        return name->subject == DNS_NOTHING ? DNS_NO_SUCH_NAME : DNS_CANNOT_TELL;

    switch (name->subject) {
    case DNS_FOREIGN:
        return DNS_NOT_OURS;
    case DNS_NOTHING:
        return name->datacenter ? DNS_FOUND : DNS_NO_SUCH_NAME;
    case DNS_BRANCH: /* A resolver that asks label by label would stop at "no such name". */
        return DNS_FOUND;
    case DNS_APEX:
        return describe_domain(search);
    case DNS_SERVICE:
        return find_instances(search, ENTRIES_BY_NAME);
    case DNS_CONNECT:
        return find_instances(search, ENTRIES_BY_DESTINATION);
    case DNS_NODE:
        return find_node(search);
    case DNS_ADDRESS:
        add_ip(search, name->ip);
        return DNS_FOUND;
    case DNS_REVERSE:
        return find_owner(search);
    }
    abort();
}

static int by_content(const void *a, const void *b)
{
    const struct dns_record *x = a, *y = b;
    int order = x->type != y->type ? COMPARE(x->type, y->type) : COMPARE(x->port, y->port);
    order = order ? order : memcmp(x->ip.bytes, y->ip.bytes, sizeof x->ip.bytes);
    return order ? order : text_compare(x->text, y->text);
}

static void drop(struct dns_records *records, size_t at)
{
    free(records->items[at].text);
    records->items[at] = records->items[records->len - 1];
    vec_remove(records, records->len - 1);
}

/* No record may repeat, and a name that has a CNAME may have nothing else. */
static void tidy_and_shuffle(struct dns_records *records, struct random *random)
{
    vec_sort(records, by_content);
    for (size_t at = records->len; at-- > 1;)
        if (by_content(&records->items[at - 1], &records->items[at]) == 0)
            drop(records, at);
    for (size_t left = records->len; left > 1; left--) {
        size_t chosen = random_below(random, left);
        struct dns_record last = records->items[left - 1];
        records->items[left - 1] = records->items[chosen];
        records->items[chosen] = last;
    }
    for (size_t at = records->len; at-- > 0;)
        if (records->len > 1 && records->items[at].type == DNS_TYPE_CNAME)
            drop(records, at);
}

enum dns_outcome dns_resolve(const struct catalog *catalog, const struct dns_name *name, unsigned type,
                             struct random *random, struct dns_records *records)
{
    enum dns_outcome outcome =
        find(&(struct search){catalog, replica_state(catalog->replica), name, type, records});
    tidy_and_shuffle(records, random);
    return outcome;
}
