import { engine, Registry } from "libbreaker";

const store = `file://${process.cwd()}/store`;
const uses = [
  () => new Registry({ store }),
  () => new Registry().configure({ store }),
  () => Registry.load("breakers.toml"),
];
for (const use of uses) {
  try {
    use();
    console.log(engine);
  } catch (error) {
    console.log(String(error));
  }
}
