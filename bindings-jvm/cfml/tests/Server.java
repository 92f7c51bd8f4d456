import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.time.Duration;
import org.apache.catalina.startup.Tomcat;

/**
 * Serves a folder with a stock Lucee on loopback, prints the given pages, and fails if one does.
 *
 * <p>Usage: {@code java Server.java WORK_FOLDER WEB_ROOT PAGE...}
 */
public final class Server {
  private Server() {}

  public static void main(String[] args) throws Exception {
    Path work = Path.of(args[0]).toAbsolutePath();
    int port = serve(work, Path.of(args[1]).toAbsolutePath());
    boolean passed = true;
    for (int i = 2; i < args.length; i++) {
      var request =
          HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + "/" + args[i]))
              .timeout(Duration.ofMinutes(30))
              .build();
      var response = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString());
      System.out.println(args[i] + ": " + response.statusCode() + "\n" + response.body().strip());
      // A Lucee that failed to start answers every request with an empty 200.
      passed &= response.statusCode() == 200 && !response.body().isBlank();
    }
    // Lucee's own threads would keep the JVM alive.
    Runtime.getRuntime().halt(passed ? 0 : 1);
  }

  private static int serve(Path work, Path webRoot) throws Exception {
    var tomcat = new Tomcat();
    tomcat.setBaseDir(work.toString());
    tomcat.setSilent(true);
    tomcat.setPort(0);
    tomcat.getConnector().setProperty("address", "127.0.0.1");
    var context = tomcat.addContext("", webRoot.toString());
    var lucee = Tomcat.addServlet(context, "cfml", "lucee.loader.servlet.CFMLServlet");
    lucee.addInitParameter("lucee-server-directory", work.toString());
    lucee.addInitParameter("lucee-web-directory", work.resolve("web").toString());
    lucee.addMapping("*.cfm");
    tomcat.start();
    return tomcat.getConnector().getLocalPort();
  }
}
