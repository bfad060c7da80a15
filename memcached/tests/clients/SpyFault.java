import java.net.InetSocketAddress;
import java.util.List;
import net.spy.memcached.BinaryConnectionFactory;
import net.spy.memcached.DefaultConnectionFactory;
import net.spy.memcached.MemcachedClient;

/** Usage: SpyFault text|binary PORT. One of the clients of test_on_rollback.py. */
public final class SpyFault {
    public static void main(String[] args) throws Exception {
        var factory = args[0].equals("binary") ? new BinaryConnectionFactory()
                                               : new DefaultConnectionFactory();
        var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(args[1]));
        var client = new MemcachedClient(factory, List.of(address));
        try {
            client.set("key", 0, "value").get();
            try {
                System.out.println(client.asyncGet("poison").get() == null ? "miss" : "hit");
            } catch (java.util.concurrent.ExecutionException error) {
                System.out.println(error.getCause());
            }
            Thread.sleep(5000); // It reconnects after two seconds.
            System.out.println(client.get("key"));
        } finally {
            client.shutdown();
        }
    }
}
