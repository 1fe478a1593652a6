import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.ReentrantLock;

/** A handler that waits as real ones do. The tests find each line by the answer that it ends with. */
final class OrderListener {
    private final BlockingQueue<String> orders = new LinkedBlockingQueue<>(1);
    private final ReentrantLock prices = new ReentrantLock();
    private final Object stock = new Object();
    private final CompletableFuture<Void> held = new CompletableFuture<>();

    /** Waits in the given way until {@code release}, which another thread runs, returns. */
    static void waitUntil(String way, Runnable release) {
        OrderListener listener = new OrderListener();
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Socket client = new Socket(server.getInetAddress(), server.getLocalPort());
                Socket peer = server.accept()) {
            new Thread(() -> listener.refresh(release, peer), "price-refresher").start();
            listener.held.join();
            listener.onMessage(way, client);
        } catch (IOException | InterruptedException failure) {
            throw new IllegalStateException(failure);
        }
    }

    private void onMessage(String way, Socket service) throws IOException, InterruptedException {
        switch (way) {
            case "wait-queue" -> orders.put("order"); // wait-queue
            case "wait-lock" -> prices.lock(); // wait-lock
            case "wait-socket" -> service.getInputStream().read(); // wait-socket
            default -> {
                synchronized (stock) { orders.clear(); } // wait-monitor
            }
        }
    }

    private void refresh(Runnable release, Socket peer) {
        orders.add("first");
        prices.lock();
        try (peer) {
            synchronized (stock) {
                held.complete(null);
                release.run();
            }
        } catch (IOException failure) {
            throw new IllegalStateException(failure);
        } finally {
            prices.unlock();
            orders.clear();
        }
    }
}
