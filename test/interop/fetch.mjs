// Other people's programs, from Maven Central, PyPI and conda-forge. They are kept in the user's cache.
import { cached, output } from "../../dist/bench/peers/cache.js";
import { HADOOP_VERSION, mavenJars } from "../../dist/bench/peers/maven.js";

/** A directory for PYTHONPATH. */
function pipPackage(name, requirements, options = []) {
  return cached(name, (directory) =>
    output("python3", [
      "-m",
      "pip",
      "install",
      "-q",
      "--no-compile",
      "--target",
      directory,
      ...options,
      ...requirements,
    ]),
  );
}

const HADOOP_PARTS = [
  "common",
  "hdfs",
  "hdfs-client",
  "yarn-client",
  "yarn-server-resourcemanager",
  "yarn-server-nodemanager",
  "yarn-applications-distributedshell",
  "mapreduce-client-app",
  "mapreduce-client-jobclient",
  "mapreduce-examples",
];

export const CLIENTS = {
  apptainer: () =>
    cached("apptainer-1.4.5", (directory) =>
      output("micromamba", ["create", "-y", "-q", "-p", `${directory}/env`, "-c", "conda-forge", "apptainer=1.4.5"]),
    ),
  hadoop: () =>
    mavenJars(
      `hadoop-${HADOOP_VERSION}`,
      HADOOP_PARTS.map((part) => `org.apache.hadoop:hadoop-${part}:${HADOOP_VERSION}`),
    ),
  spark3: () => pipPackage("spark-3.5.7", ["pyspark==3.5.7"]),
  spark4: () => pipPackage("spark-4.1.2", ["pyspark==4.1.2"]),
  flink: () => pipPackage("flink-1.20.3", ["apache-flink==1.20.3", "apache-flink-libraries==1.20.3"], ["--no-deps"]),
  tez: () =>
    mavenJars(
      "tez-0.10.5",
      ["dag", "examples", "runtime-internals"].map((part) => `org.apache.tez:tez-${part}:0.10.5`),
      "org.apache.hadoop",
    ),
  jupyterLab: () => pipPackage("jupyterlab-4.6.6", ["jupyterlab==4.6.6"]),
  yarnApiClient: () => pipPackage("yarn-api-client-1.0.3", ["yarn-api-client==1.0.3"]),
};
