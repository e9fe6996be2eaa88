#include "model/job_diff_layout.h"

#include "model/job_tables.h"

#define PARTS(...) ((const struct diff_part[]){__VA_ARGS__, {0}})
#define PLACEMENT                            \
    {"Constraints", "Constraint", PART_SET}, \
    {                                        \
        "Affinities", "Affinity", PART_SET   \
    }

static const struct diff_layout layouts[] = {
    {&type_job, LAYOUT_NO_CONTEXT,
     " ID Status StatusDescription Version Stable CreateIndex ModifyIndex JobModifyIndex SubmitTime StandIn "
     "NomadTokenID ",
     PARTS({"Datacenters", "Datacenters", PART_CHANGED_STRINGS}, PLACEMENT, {"Periodic", "Periodic"},
           {"ParameterizedJob", "ParameterizedJob"})},
    {&type_periodic, .parts = PARTS({"Specs", "Specs", PART_CHANGED_STRINGS})},
    {&type_parameterized, .parts = PARTS({"MetaOptional", "MetaOptional", PART_STRINGS},
                                         {"MetaRequired", "MetaRequired", PART_STRINGS})},
    {&type_task_group, LAYOUT_NO_CONTEXT | LAYOUT_SHOWS_HIDDEN, " Name ",
     PARTS(PLACEMENT, {"RestartPolicy", "RestartPolicy"}, {"ReschedulePolicy", "ReschedulePolicy"},
           {"EphemeralDisk", "EphemeralDisk"}, {"Consul", "Consul"}, {"Update", "Update"},
           {"Networks", "Network", PART_SET}, {"Scaling", "Scaling"},
           {"Services", "Service", PART_SIMILAR, {"Name", "PortLabel"}},
           {"Volumes", "Volume", PART_KEYED, {"Name"}})},
    {&type_update_strategy, .hidden = " Stagger "},
    {&type_scaling_policy, LAYOUT_NO_CONTEXT, " ID Namespace Type Target CreateIndex ModifyIndex ",
     PARTS({"Policy", "Policy", PART_FLATTENED})},
    {&type_volume_request, .parts = PARTS({"MountOptions", "MountOptions"})},
    {&type_mount_options, .parts = PARTS({"MountFlags", "MountFlags", PART_STRINGS})},
    {&type_network, .hidden = " Device CIDR IP ",
     .parts = PARTS({"ReservedPorts", "Static Port", PART_SET}, {"DynamicPorts", "Dynamic Port", PART_SET},
                    {"DNS", "DNS"})},
    {&type_dns_config, LAYOUT_JOINS_LISTS},
    {&type_task, LAYOUT_NO_CONTEXT | LAYOUT_SHOWS_HIDDEN, " Name ",
     PARTS(PLACEMENT, {"Config", "Config", PART_FLATTENED}, {"Resources", "Resources"},
           {"LogConfig", "LogConfig"}, {"DispatchPayload", "DispatchPayload"},
           {"Artifacts", "Artifact", PART_KEYED, {"RelativeDest"}},
           {"Services", "Service", PART_SIMILAR, {"Name", "PortLabel"}}, {"Vault", "Vault"},
           {"Templates", "Template", PART_SIMILAR, {"DestPath"}}, {"Identity", "Identity"})},
    {&type_resources, LAYOUT_SHOWS_HIDDEN,
     .parts = PARTS({"Networks", "Network", PART_SET}, {"Devices", "Device", PART_KEYED, {"Name"}})},
    {&type_task_artifact, LAYOUT_TYPED_BY_FIELDS},
    {&type_log_config, .hidden = " Enabled "},
    {&type_vault, .hidden = " Role Cluster ", .parts = PARTS({"Policies", "Policies", PART_STRINGS})},
    {&type_task_template, .parts = PARTS({"Wait", "Template"}, {"ChangeScript", "ChangeScript"})},
    {&type_change_script, .parts = PARTS({"Args", "Args", PART_STRINGS})},
    {&type_service, LAYOUT_SHOWS_HIDDEN,
     .parts = PARTS({"CanaryTags", "CanaryTags", PART_STRINGS}, {"Tags", "Tags", PART_STRINGS},
                    {"Checks", "Check", PART_KEYED, {"Name"}}, {"Connect", "ConsulConnect"})},
    {&type_service_check, LAYOUT_SHOWS_HIDDEN, " Advertise ",
     PARTS({"Header", "Header", PART_FLATTENED}, {"CheckRestart", "CheckRestart"})},
    {&type_connect, LAYOUT_SHOWS_HIDDEN,
     .parts = PARTS({"SidecarService", "SidecarService"}, {"SidecarTask", "SidecarTask"})},
    {&type_sidecar_service, LAYOUT_SHOWS_HIDDEN, .parts = PARTS({"Proxy", "ConsulProxy"})},
    {&type_sidecar_proxy, LAYOUT_SHOWS_HIDDEN,
     .parts = PARTS({"Upstreams", "ConsulUpstreams", PART_KEYED, {"DestinationName"}},
                    {"Config", "Config", PART_FLATTENED})},
    {&type_upstream, LAYOUT_SHOWS_HIDDEN, .parts = PARTS({"MeshGateway", "MeshGateway"})},
    {&type_sidecar_task, LAYOUT_NO_CONTEXT | LAYOUT_SHOWS_HIDDEN, " KillTimeout ShutdownDelay ",
     PARTS({"Config", "Config", PART_FLATTENED}, {"Resources", "Resources"}, {"LogConfig", "LogConfig"})},
};

const struct diff_layout *diff_layout_of(const struct type *type)
{
    static const struct diff_layout plain = {0};
    for (size_t i = 0; i < ARRAY_LEN(layouts); i++)
        if (layouts[i].type == type)
            return &layouts[i];
    return &plain;
}
