// All tests of the page, in one run of the browser.

require("./page.js");
require("./answers.js");
require("./places.js");
