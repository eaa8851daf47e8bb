import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.util.resource.Resources;

/** The work of bench/decisions.ts, done by the CapacityScheduler. */
public final class SchedulerAlone {
  static final String PREFIX = "yarn.scheduler.capacity.";
  static final int NODES = 10_000, JOBS = 10_000, ASKS_A_TURN = 1024, RUN_MS = 2000;
  static final Resource NODE = Resource.newInstance(131_072, 32), LARGEST = Resource.newInstance(16_384, 4);

  record Job(ApplicationAttemptId attempt, Resource size) {}

  record Held(Job job, ContainerId container, NodeId node) {}

  final Configuration configuration = new YarnConfiguration();
  final InProcess manager = new InProcess(configuration);
  final Random random = new Random(1);
  final List<Job> jobs = new ArrayList<>();
  final List<Held> live = new ArrayList<>();
  long asked;
  int nextNode;

  public static void main(String[] args) {
    Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> Calls.die(failure));
    SchedulerAlone driver = new SchedulerAlone();
    Calls.serve(words -> words[0].equals("fill") ? driver.fill() : driver.decide());
  }

  void tenQueues(String parent, int depth) {
    List<String> names = new ArrayList<>(parent.equals("root") ? List.of("default") : List.of());
    for (int at = 0; at < 10; at++) {
      String path = parent + ".q" + at;
      names.add("q" + at);
      configuration.set(PREFIX + path + ".capacity", "10");
      configuration.set(PREFIX + path + ".minimum-user-limit-percent", "25");
      configuration.set(PREFIX + path + ".user-limit-factor", "1000");
      if (depth > 1) tenQueues(path, depth - 1);
    }
    configuration.set(PREFIX + parent + ".queues", String.join(",", names));
  }

  long fill() throws Exception {
    // The nodes come first, since each that joins later makes YARN work out every queue again.
    manager.addNodes(NODES, NODE);
    manager.drain();
    configuration.set(PREFIX + "root.default.capacity", "0");
    tenQueues("root", 3);
    manager.capacity.reinitialize(configuration, manager.getRMContext());
    for (int at = 0; at < JOBS; at++) {
      String queue = "root.q" + at % 10 + ".q" + at / 10 % 10 + ".q" + at / 100 % 10;
      int vcores = new int[] {1, 1, 1, 2, 2, 4}[random.nextInt(6)];
      Resource size = Resource.newInstance(vcores * (1024 << random.nextInt(3)), vcores);
      jobs.add(new Job(manager.submit("user-" + random.nextInt(100), queue), size));
    }
    for (Job job : jobs) manager.awaitLaunch(job.attempt);
    manager.schedulerAlone = true;
    while (manager.capacity.getRootQueueMetrics().getAllocatedVirtualCores() < 0.95 * NODES * NODE.getVirtualCores()) {
      Map<Job, Integer> turn = new HashMap<>();
      for (int ask = 0; ask < ASKS_A_TURN; ask++) turn.merge(jobs.get(random.nextInt(JOBS)), 1, Integer::sum);
      take(turn);
    }
    return live.size();
  }

  /**
   * Returns how many containers were released and granted again. The node that has just got the room calls at once, so
   * each heartbeat ends in a grant, and YARN is spared the search for a node.
   */
  long decide() throws Exception {
    long before = manager.granted();
    for (long end = System.currentTimeMillis() + RUN_MS; System.currentTimeMillis() < end; ) {
      Collections.swap(live, random.nextInt(live.size()), live.size() - 1);
      Held held = live.remove(live.size() - 1);
      manager.allocate(held.job.attempt, Calls.anywhere(held.job.size, 1), List.of(held.container));
      manager.heartbeat(manager.getRMContext().getRMNodes().get(held.node));
      List<Container> granted = manager.allocate(held.job.attempt, List.of(), List.of());
      if (granted.size() != 1) throw new IllegalStateException("a release was not answered by a grant");
      keep(held.job, granted);
    }
    return manager.granted() - before;
  }

  /** Each job asks for its number of containers, and gets them. */
  void take(Map<Job, Integer> turn) throws Exception {
    turn.forEach((job, count) -> {
      asked += count;
      keep(job, manager.allocate(job.attempt, Calls.anywhere(job.size, count), List.of()));
    });
    // Only a node with room for any ask calls, so no heartbeat is wasted and none ends in a reservation.
    for (int calls = 0; manager.granted() < asked; calls++) {
      if (calls > 10 * NODES) throw new IllegalStateException("the asks were not granted");
      RMNode node = manager.nodes.get(nextNode++ % NODES);
      var room = manager.capacity.getNode(node.getNodeID());
      if (room.getReservedContainer() != null || Resources.fitsIn(LARGEST, room.getUnallocatedResource())) manager.heartbeat(node);
    }
    for (Job job : turn.keySet()) keep(job, manager.allocate(job.attempt, List.of(), List.of()));
  }

  void keep(Job job, List<Container> containers) {
    for (Container container : containers) live.add(new Held(job, container.getId(), container.getNodeId()));
  }
}
