module.exports = { ...require("libbreaker") };
