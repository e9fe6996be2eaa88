#include "fuzz/fuzz.h"

#include "catalog/dns/message.h"
#include "catalog/members.h"

#include <string.h>

enum {
    INSTANCES = 40,
    PLAIN_UDP_BYTES = 512
};

static struct replica *sample_replica(void)
{
    AUTO(free_state) struct state *state = state_new((const struct table *const[]){CATALOG_TABLES, NULL});
    AUTO(batch_clear) struct batch batch = batch_start(state);
    catalog_list_servers(&batch, &(struct catalog_server){"id", "n1", "dc1", "10.0.0.1:1", "10.0.0.1:2"}, 1,
                         true);
    static const char *const addresses[] = {"10.0.1.", "fd00::", "host.example.", "bad..name"};
    for (size_t i = 0; i < INSTANCES; i++) {
        struct catalog_entry *entry = record_new(&type_catalog_entry);
        entry->node_id = text_dup("id");
        entry->service.id = text_format("%zu", i);
        entry->service.name = text_dup("web");
        entry->service.address = text_format("%s%zu", addresses[i % ARRAY_LEN(addresses)], i);
        strlist_add(&entry->service.tags, "v1");
        catalog_entries_store(&batch, entry);
    }
    batch_apply(&batch, state);
    struct replica *replica = replica_new();
    replica_fill(replica, state, batch.index);
    return replica;
}

/* A reply has the query's ID, is never itself answered, and without EDNS fits a plain datagram. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct catalog catalog = {.datacenter = "dc1", .domain = "consul"};
    static struct dns_responder responder = {.catalog = &catalog};
    if (!catalog.replica) {
        catalog.replica = sample_replica();
        strlist_add(&responder.domain, catalog.domain);
    }
    AUTO(buf_clear) struct buf reply = {0}, echo = {0};
    if (dns_respond(&responder, data, size, false, &reply) == DNS_IGNORE)
        return 0;
    bool has_additional = data[10] || data[11];
    if (reply.len < DNS_HEADER_BYTES || memcmp(reply.data, data, 2) != 0 ||
        (!has_additional && reply.len > PLAIN_UDP_BYTES) ||
        dns_respond(&responder, reply.data, reply.len, false, &echo) != DNS_IGNORE)
        abort();
    return 0;
}
