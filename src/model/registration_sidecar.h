/* The entry of a service's Connect sidecar. */
#pragma once

#include "base/error.h"
#include "model/job_service.h"
#include "model/registration.h"
#include "model/registration_view.h"

/* Gives `parent` its sidecar, with everything spelt out that Consul would otherwise copy or default.
 * `service` has a sidecar, and is already interpolated. */
int registration_add_sidecar(const struct allocation_view *view, const struct service *service,
                             const char *port_label, struct registration *parent, struct error *err);
