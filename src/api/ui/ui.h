/* Serves the web page at /ui/. See docs/ui.md.
 *
 * Its files hold no data, so they need no token: the page reads everything through the API. */
#pragma once

#include "api/nomad/api.h"

/* The agent's `ui` block. */
struct ui_config {
    uint64_t unset;
    bool enabled;
    struct ui_label {
        char *text, *background_color, *text_color;
    } label;
    struct ui_link {
        char *url;
    } consul;
};

extern const struct type type_ui_config;

/* Borrows `api`, whose `ui` is the configuration. */
void ui_mount(struct http_server *http, struct nomad_api *api);
