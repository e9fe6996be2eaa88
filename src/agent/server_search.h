/* For a node that lists no server: watches Consul for those that advertise themselves there. */
#pragma once

#include "net/http_client.h"
#include "net/server_link.h"

struct server_search;

/* Borrows all three. Adds each server to `link` as it appears, for as long as it runs. */
struct server_search *server_search_start(struct http_client *consul, const char *service,
                                          struct server_link *link);
/* Accepts NULL. */
void server_search_stop(struct server_search *search);
