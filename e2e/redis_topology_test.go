package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
)

func TestThePlainLayoutOnACluster(t *testing.T) {
	t.Parallel()
	const slots = 16384
	var servers []*rig.Redis
	var buses []int
	for i := range 3 {
		buses = append(buses, rig.Port(t))
		r := rig.NewRedis(t, "cluster-enabled yes", fmt.Sprint("cluster-port ", buses[i]))
		servers = append(servers, r)
		r.Do("CLUSTER", "ADDSLOTSRANGE", i*slots/3, (i+1)*slots/3-1)
		r.Do("CLUSTER", "MEET", "127.0.0.1", servers[0].Port, buses[0])
	}
	for _, r := range servers {
		r.Await("cluster_state:ok", "CLUSTER", "INFO")
	}
	conform(t, true, rig.RedisFlags("redis", servers[0].URL, "--redis-mode", "cluster")...)
}

func TestASentinelFailoverThatDropsWrites(t *testing.T) {
	t.Parallel()
	primary := rig.NewRedis(t, "repl-diskless-sync-delay 0")
	replica := rig.NewRedis(t, fmt.Sprint("replicaof 127.0.0.1 ", primary.Port))
	replica.Await("master_link_status:up", "INFO", "replication")
	sentinel := rig.NewRedis(t, "--sentinel", fmt.Sprintf("sentinel monitor main 127.0.0.1 %d 1", primary.Port),
		"sentinel down-after-milliseconds main 3000", "sentinel failover-timeout main 5000")
	sentinel.Await("slaves=1", "INFO", "sentinel")
	db := rig.NewDatabase(t).Seeded(100)
	v := db.Serve(rig.RedisFlags("redis", sentinel.URL+"?master_name=main", "--redis-mode", "sentinel")...).CatchUp()
	traffic := (&rig.Traffic{Bound: time.Second, Nodes: []*rig.Vacancy{v}, Write: db.Writer()}).Start(t)
	traffic.Sweep()

	// The replica loses its link for good, and so every later write.
	replica.Do("CONFIG", "SET", "masterauth", "wrong")
	primary.Do("CLIENT", "KILL", "TYPE", "replica")
	lost := rig.Names("lost", 100)
	db.Insert(lost...)
	traffic.Committed(lost...)
	v.Holds(lost...)
	primary.Kill()
	replica.Await("role:master", "INFO", "replication")
	v.Holds(lost...)
	traffic.Stop()
}

func TestRedisWithTLSAndAPassword(t *testing.T) {
	t.Parallel()
	cert, key := selfSigned(t)
	port := rig.Port(t)
	rig.NewRedis(t, "requirepass hunter2", fmt.Sprint("tls-port ", port), "tls-auth-clients no",
		fmt.Sprintf("tls-cert-file %q", cert), fmt.Sprintf("tls-key-file %q", key))
	rig.NewDatabase(t).Seeded(10).Serve(rig.RedisFlags("redis", "rediss://:hunter2@"+rig.Address(port), "--redis-ca", cert)...).CatchUp()
}
