#!/usr/bin/env bash
# One Apache Kafka node on loopback, for trying corrflow where there is no broker. Needs Java 17 or later, and Maven
# for the first fetch.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
pom=$here/kafka-pom.xml
cache=${CORRFLOW_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/corrflow}
[[ $cache == /* ]] || cache=$PWD/$cache
# Named after the list of jars, so that a change to the list fetches them again.
jars=$cache/kafka-jars-$(cksum <"$pom" | cut -d ' ' -f 1)
node=$cache/kafka-node
port=${CORRFLOW_KAFKA_PORT:-9092}

usage() {
  cat <<END
Usage: $0 fetch|start|stop|classpath|read TOPIC

  fetch      Download Kafka from Maven Central, unless that is done.
  start      Run a broker on 127.0.0.1:$port in the background. CORRFLOW_KAFKA_PORT chooses another port.
             The port after it is used as well.
  stop       Stop that broker. Its topics stay in $node until you delete them.
  classpath  Print the Java class path of the broker and of Kafka's tools.
  read       Print the committed records of a topic on that broker, from its first, until Ctrl-C.
END
}

die() {
  echo "kafka.sh: $*" >&2
  exit 1
}

need_java() {
  local version
  command -v java >/dev/null || die "Kafka needs Java 17 or later, and there is no java on the PATH"
  version=$(java -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')
  ((${version:-0} >= 17)) || die "Kafka needs Java 17 or later, and the java on the PATH is older"
}

fetch() {
  [[ -d $jars ]] && return
  command -v mvn >/dev/null || die "fetching Kafka needs Maven, and there is no mvn on the PATH"
  echo "Fetching Kafka into $jars" >&2
  mkdir -p "$cache"
  # The folder appears whole or not at all, also when two fetches race.
  draft=$(mktemp -d "$cache/scratch-XXXXXX")
  trap 'rm -rf "$draft"' EXIT
  mvn --batch-mode --quiet --strict-checksums --file "$pom" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
    -DincludeScope=runtime -DoutputDirectory="$draft/${jars##*/}" >&2 || die "Maven could not fetch Kafka"
  mv "$draft/${jars##*/}" "$cache/" 2>/dev/null || [[ -d $jars ]] || die "cannot create $jars"
}

# Sets pid. The command line is checked because the number may have gone to another process since.
running() {
  pid=$(cat "$node/pid" 2>/dev/null) && [[ $(ps -ww -o args= -p "$pid") == *"kafka.Kafka $node/server.properties" ]]
}

listening() {
  (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null
}

configure() {
  cat >"$node/server.properties" <<END
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:$((port + 1))
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$((port + 1))
advertised.listeners=PLAINTEXT://127.0.0.1:$port
log.dirs=data
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
# With the default of three replicas, transactions on one node only time out.
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
END
}

start() {
  if ! [[ $port =~ ^[1-9][0-9]{0,4}$ ]] || ((port > 65534)); then
    die "CORRFLOW_KAFKA_PORT must be a number from 1 to 65534"
  fi
  if running; then
    echo "Kafka is already running on $(sed -n 's|^advertised.listeners=PLAINTEXT://||p' "$node/server.properties")"
    return
  fi
  if listening "$port" || listening $((port + 1)); then
    die "port $port or $((port + 1)) is in use; choose another with CORRFLOW_KAFKA_PORT"
  fi
  need_java
  fetch
  mkdir -p "$node"
  cd "$node"
  configure
  if [[ ! -f data/meta.properties ]]; then
    java -cp "$jars/*" kafka.tools.StorageTool format --cluster-id Y29ycmZsb3ctbG9jYWwtMQ --config server.properties \
      >log 2>&1 || die "cannot format the broker's storage; see $node/log"
  fi
  # Emptied here, or the wait below could find the last run's lines.
  : >log
  # Job control gives the broker a process group of its own, out of reach of a later Ctrl-C.
  set -m
  nohup java -Xmx1g -cp "$jars/*" kafka.Kafka "$node/server.properties" </dev/null >>log 2>&1 &
  pid=$!
  set +m
  echo "$pid" >pid
  for _ in $(seq 900); do
    if grep -q 'Kafka Server started' log; then
      echo "Kafka is running on 127.0.0.1:$port; stop it with: $0 stop"
      return
    fi
    kill -0 "$pid" 2>/dev/null || die "the broker exited; see $node/log"
    sleep 0.2
  done
  kill -KILL "$pid"
  die "the broker did not start within 3 minutes; see $node/log"
}

stop() {
  if ! running; then
    echo "Kafka is not running"
    return
  fi
  kill "$pid"
  for _ in $(seq 300); do
    running || break
    sleep 0.2
  done
  if running; then kill -KILL "$pid"; fi
  rm -f "$node/pid"
  echo "Kafka has stopped"
}

read_topic() {
  listening "$port" || die "no broker listens on 127.0.0.1:$port; start one with: $0 start"
  need_java
  fetch
  exec java -XX:TieredStopAtLevel=1 -Dorg.slf4j.simpleLogger.defaultLogLevel=error -cp "$jars/*" \
    org.apache.kafka.tools.consumer.ConsoleConsumer --bootstrap-server "127.0.0.1:$port" --topic "$1" \
    --from-beginning --isolation-level read_committed
}

case "$#:${1:-}" in
  1:fetch) fetch ;;
  1:start) start ;;
  1:stop) stop ;;
  1:classpath) need_java && fetch && echo "$jars/*" ;;
  2:read) read_topic "$2" ;;
  1:-h | 1:--help) usage ;;
  *) usage >&2 && exit 2 ;;
esac
