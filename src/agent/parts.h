/* What an agent is made of. Whatever it lacks is NULL. */
#pragma once

#include "agent/config.h"
#include "agent/data_dir.h"
#include "api/cluster/disk_routes.h"
#include "api/cluster/identity_routes.h"
#include "api/cluster/tunnels.h"
#include "api/cluster/variable_routes.h"
#include "api/cluster/vault_routes.h"
#include "api/nomad/api.h"
#include "model/registration.h"

struct agent_parts {
    struct agent_config *config;
    struct data_dir data_dir;

    struct http_server *http, *rpc;
    struct nomad_api api;
    struct tls_part tls;
    struct guard *guard;
    char *acl_reset_file;
    struct forwarder *forwarder;
    /* Set by the caller. The agent cannot go on, for a reason that it could not know at its start. */
    void (*failed)(struct agent_parts *parts, const struct error *why);

    struct server_part *server_part;
    struct roster roster;
    struct tunnels tunnels;
    struct store *store;
    struct keyring *keyring;
    struct server *server;
    struct service_sync *service_sync;
    struct variable_routes variable_routes;
    struct identity_routes identity_routes;
    struct http_server *task_http; /* Serves every task's secrets/api.sock. */
    struct guard *task_guard;
    struct disk_relay disk_relay;
    struct advertiser *advertiser;

    struct catalog_part *catalog;
    char *catalog_address;
    struct http_client *consul;
    struct vault_client *vault;
    struct vault_access vault_access;
    struct vault_routes vault_routes;
    struct vault_revoker *vault_revoker;
    struct server_link *servers;
    struct server_search *server_search;
    struct node_runtime *node;
    struct registration_list own_services;
    struct http_server *tunnel_http; /* What the leader reaches: it has no port. */
    struct tunnel *tunnel;
    struct telemetry_part *telemetry;
};

/* Takes the ports and the data directory before anything runs, so a start that fails has disturbed
 * nothing. Close the parts even then. */
int agent_parts_open(struct agent_parts *parts, struct error *err);
/* Logs what came of it. */
void agent_parts_reload_vault(struct agent_parts *parts, const struct vault_config *fresh);
/* The node has stopped. */
void agent_parts_close(struct agent_parts *parts);
/* Whether this agent is a node and its only server. */
bool agent_parts_stand_alone(const struct agent_parts *parts);
