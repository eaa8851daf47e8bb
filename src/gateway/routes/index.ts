import { z } from "zod";
import { yarnRoutes } from "../../compat/yarn/rest/index.ts";
import { pageRoutes } from "../console/pages.ts";
import { pulseRoute } from "../console/pulse-route.ts";
import { sessionRoutes } from "../console/session.ts";
import { openApiDocument } from "../http/openapi.ts";
import { type Route, route } from "../http/route.ts";
import { accessRoutes } from "./access.ts";
import { clusterRoutes } from "./cluster.ts";
import { containerRoutes } from "./containers.ts";
import { jobChangeRoutes } from "./job-changes.ts";
import { jobSearchRoutes } from "./job-search.ts";
import { jobRoutes } from "./jobs.ts";
import { masterRoutes } from "./masters.ts";
import { monitoringRoutes } from "./monitoring.ts";
import { nodeRoutes } from "./nodes.ts";
import { preemptionRoutes } from "./preemption.ts";
import { queueRoutes } from "./queues.ts";
import { reservationRoutes } from "./reservations.ts";
import { schedulingRoutes } from "./scheduling.ts";
import { taskFileRoutes } from "./task-files.ts";
import { usageRoutes } from "./usage.ts";

export const ROUTES: readonly Route[] = [
  ...jobRoutes,
  ...jobChangeRoutes,
  ...masterRoutes,
  ...jobSearchRoutes,
  ...usageRoutes,
  ...monitoringRoutes,
  ...pageRoutes,
  ...sessionRoutes,
  pulseRoute,
  ...containerRoutes,
  ...taskFileRoutes,
  ...schedulingRoutes,
  ...queueRoutes,
  ...preemptionRoutes,
  ...reservationRoutes,
  ...nodeRoutes,
  ...clusterRoutes,
  ...accessRoutes,
  ...yarnRoutes,
  route({
    method: "GET",
    path: "/v1/openapi.json",
    summary: "This document",
    access: "anyone",
    response: z.looseObject({}),
    handle: async () => ({ ...openApiDocument(ROUTES) }),
  }),
];
