/* What a DNS name asks of the catalog. */
#pragma once

#include "base/address.h"
#include "base/text.h"

enum dns_subject {
    DNS_FOREIGN, /* Outside the domain. */
    DNS_NOTHING, /* Inside it, and of no form that exists. */
    DNS_BRANCH,  /* Only leads to other names, as "service.consul" does. */
    DNS_APEX,
    DNS_SERVICE, /* [tag.]name.service[.datacenter], or _name._tag[.service][.datacenter] */
    DNS_CONNECT, /* name.connect[.datacenter] */
    DNS_NODE,    /* name.node[.datacenter] */
    DNS_ADDRESS, /* hex.addr[.datacenter] */
    DNS_REVERSE, /* Under in-addr.arpa or ip6.arpa. */
};

/* Its strings are in lower case, and NULL where the name has none. */
struct dns_name {
    enum dns_subject subject;
    char *name, *tag, *datacenter;
    struct ip ip;
};

/* Both lists are of labels in lower case, from the left. */
struct dns_name dns_name_read(const struct strlist *labels, const struct strlist *domain);
void dns_name_clear(struct dns_name *name);
