package shop;

import java.net.URI;
import java.util.concurrent.CompletableFuture;
import libbreaker.RejectedException;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestClient;
import org.springframework.web.client.RestClientException;

/** Routes to the beans of docs/spring.md. */
@SpringBootApplication
@RestController
public class Shop {
    private final Prices prices;
    private final Quotes quotes;
    private final RestClient stock;
    private final URI supplier;

    Shop(Prices prices, Quotes quotes, RestClient stock, @Value("${supplier.url}") URI supplier) {
        this.prices = prices;
        this.quotes = quotes;
        this.stock = stock;
        this.supplier = supplier;
    }

    public static void main(String[] arguments) {
        SpringApplication.run(Shop.class, arguments);
    }

    @GetMapping("/prices/{item}")
    String price(@PathVariable String item) {
        return prices.price(item);
    }

    @GetMapping("/quotes/{item}")
    CompletableFuture<String> quote(@PathVariable String item) {
        return quotes.quote(supplier.resolve("/quotes/" + item));
    }

    @GetMapping("/stock/{item}")
    String stock(@PathVariable String item) {
        return stock.get().uri("/stock/{item}", item).retrieve().body(String.class);
    }

    @ExceptionHandler({RejectedException.class, RestClientException.class, IllegalStateException.class})
    String threw(Exception error) {
        return "threw " + error.getClass().getSimpleName();
    }
}
