/* The instances of services, each with its checks and what they last said. */
import { to } from "../core/addresses.js";
import { h } from "../core/dom.js";
import { hostAndPort } from "../core/format.js";
import { code, link, muted, tags, when } from "./layout.js";
import { badge } from "./status.js";
import { allocationLink } from "./why.js";

/** @param {Api.Check} check */
function checkRow(check) {
  return h(
    "li.check-row",
    null,
    badge(check.Status),
    h("span", null, check.Name, " ", Boolean(check.Since) && muted("· changed ", when(check.Since ?? 0))),
    check.Output && h("pre.output", { tabindex: check.Output.length > 300 ? 0 : null }, check.Output.trim()),
  );
}

/** @param {Api.Instance[]} instances
 * @param {string} [namespace] On an allocation's page, where each is named by its service. */
export function instanceList(instances, namespace) {
  const place = (/** @type {Api.Instance} */ instance) =>
    muted(
      instance.AllocID ? allocationLink(instance.AllocID) : "registered from outside",
      " on ",
      instance.AllocID ? link(to.node(instance.NodeID), instance.NodeName) : instance.NodeName,
    );
  return h(
    "ul.instances",
    null,
    instances.map((instance) =>
      h(
        "li",
        { key: instance.ServiceID },
        h(
          "div.instance",
          null,
          badge(instance.Registered ? instance.Status : "not registered"),
          namespace && h("a.name", { href: to.service(instance.Service, namespace) }, instance.Service),
          code(hostAndPort(instance.Address, instance.Port)),
          !namespace && place(instance),
          tags(instance.Tags),
        ),
        instance.Trouble && h("p.field-error", null, muted("Reason: "), instance.Trouble),
        Boolean(instance.Checks?.length) &&
          h("ul.checks", { "aria-label": "Checks" }, instance.Checks?.map(checkRow)),
      ),
    ),
  );
}
