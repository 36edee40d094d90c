package chaos

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/dev/testenv"
)

// serverVariable makes the test binary a NATS server, which can then be killed outright.
const serverVariable = "CHAOS_NATS_CONFIG"

func serve(conf string) {
	options, err := server.ProcessConfigFile(conf)
	if err != nil {
		panic(err)
	}
	s, err := server.NewServer(options)
	if err != nil {
		panic(err)
	}
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
	os.Exit(0)
}

// cluster is one NATS server, or several that share JetStream.
type cluster struct {
	t     *testing.T
	nodes []*node
}

type node struct {
	process                      *process
	name, conf, address, monitor string
}

// newCluster skips the test under -short, as every test with a fleet takes seconds.
func newCluster(t *testing.T, size int) *cluster {
	testenv.Slow(t)
	c := &cluster{t: t}
	free := freeAddresses(t, 3*size)
	routes := free[2*size:]
	// Two runs on one machine can pick the same port. Under one name their clusters would join, and lose streams.
	name := "chaos-" + rand.Text()
	for i := range size {
		dir := t.TempDir()
		n := &node{name: fmt.Sprint("n", i), conf: filepath.Join(dir, "nats.conf"), address: free[i], monitor: free[size+i]}
		conf := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\njetstream {store_dir: %q, max_file_store: 1TB}\n", n.name, n.address, n.monitor, dir)
		if size > 1 {
			conf += fmt.Sprintf("cluster {name: %s, listen: %q, routes: [\"nats://%s\"]}\n", name, routes[i], strings.Join(routes, `", "nats://`))
		}
		check(t, os.WriteFile(n.conf, []byte(conf), 0o600))
		c.nodes = append(c.nodes, n)
		c.start(n)
	}
	eventually(t, "NATS to come up", c.healthy)
	return c
}

func (c *cluster) start(n *node) {
	self, err := os.Executable()
	check(c.t, err)
	// One thread and few collections leave more of a small machine to the workers.
	n.process = start(c.t, []string{serverVariable + "=" + n.conf, "GOMAXPROCS=1", "GOGC=400"}, self)
}

func (c *cluster) signal(s syscall.Signal) {
	for _, n := range c.nodes {
		n.process.signal(s)
	}
}

// monitor reads the servers' monitoring pages.
var monitor = http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// healthy reports whether every server is up, with its streams current.
func (c *cluster) healthy() bool {
	for _, n := range c.nodes {
		response, err := monitor.Get("http://" + n.monitor + "/healthz")
		if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
			return false
		}
	}
	return true
}

// metaLeader asks which server leads the cluster. Like streamLeader, it returns nil if none does just now.
func (c *cluster) metaLeader() *node {
	response, err := monitor.Get("http://" + c.nodes[0].monitor + "/jsz")
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	var info server.JSInfo
	if json.NewDecoder(response.Body).Decode(&info) != nil || info.Meta == nil {
		return nil
	}
	return c.named(info.Meta.Leader)
}

func (c *cluster) streamLeader(js jetstream.JetStream, name string) *node {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
	defer cancel()
	stream, err := js.Stream(ctx, name)
	if err != nil || stream.CachedInfo().Cluster == nil {
		return nil
	}
	return c.named(stream.CachedInfo().Cluster.Leader)
}

func (c *cluster) named(name string) *node {
	for _, n := range c.nodes {
		if n.name == name {
			return n
		}
	}
	return nil
}

func (c *cluster) url() string {
	var urls []string
	for _, n := range c.nodes {
		urls = append(urls, "nats://"+n.address)
	}
	return strings.Join(urls, ",")
}

// freeAddresses returns addresses that no other test is given for a minute.
func freeAddresses(t *testing.T, n int) (addresses []string) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		defer listener.Close()
		hangUp, err := testenv.HoldPort(listener)
		check(t, err)
		hangUp()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

// relay returns the URL of a proxy for one NATS server. It calls see with each
// message that a client publishes, just before the server gets it.
func relay(t *testing.T, to *node, see func(subject, body string)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go forward(client, to.address, see)
		}
	}()
	return "nats://" + listener.Addr().String()
}

func forward(client net.Conn, address string, see func(subject, body string)) {
	defer client.Close()
	upstream, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer upstream.Close()
	go func() {
		_, _ = io.Copy(client, upstream)
		client.Close()
	}()
	for from := bufio.NewReader(client); ; {
		line, err := from.ReadString('\n')
		if err != nil {
			return
		}
		var body []byte
		if words := strings.Fields(line); words[0] == "PUB" || words[0] == "HPUB" {
			size, _ := strconv.Atoi(words[len(words)-1])
			body = make([]byte, size+len("\r\n"))
			if _, err := io.ReadFull(from, body); err != nil {
				return
			}
			see(words[1], string(body))
		}
		if _, err := upstream.Write(append([]byte(line), body...)); err != nil {
			return
		}
	}
}
