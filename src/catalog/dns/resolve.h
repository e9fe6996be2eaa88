/* The records that the catalog has for a name. Nothing here knows how they are sent. */
#pragma once

#include "base/random.h"
#include "catalog/catalog.h"
#include "catalog/dns/name.h"

/* DNS's own numbers. */
enum dns_type {
    DNS_TYPE_A = 1,
    DNS_TYPE_NS = 2,
    DNS_TYPE_CNAME = 5,
    DNS_TYPE_SOA = 6,
    DNS_TYPE_PTR = 12,
    DNS_TYPE_TXT = 16,
    DNS_TYPE_AAAA = 28,
    DNS_TYPE_SRV = 33,
    DNS_TYPE_ANY = 255
};

struct dns_record {
    enum dns_type type;
    char *text;   /* A target's name without the final dot; or a TXT record's text. */
    struct ip ip; /* An address record's; or that of the target, for the additional section. */
    uint16_t port, weight;
};

enum dns_outcome {
    DNS_FOUND, /* The name exists, perhaps with no record of that type. */
    DNS_NO_SUCH_NAME,
    DNS_NOT_OURS,
    DNS_CANNOT_TELL,
};

struct dns_records {
    VEC_OF(struct dns_record);
};

/* Adds the records, which all belong to the name that was asked for, in random order. */
enum dns_outcome dns_resolve(const struct catalog *catalog, const struct dns_name *name, unsigned type,
                             struct random *random, struct dns_records *records);
void dns_records_clear(struct dns_records *records);
