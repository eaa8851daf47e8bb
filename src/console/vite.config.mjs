export default {
  logLevel: "warn",
  build: {
    outDir: "../../dist/src/console",
    emptyOutDir: true,
    assetsInlineLimit: 0,
    modulePreload: false,
    // Fixed names, since the gateway has a route for each file.
    rolldownOptions: { output: { entryFileNames: "console.js", assetFileNames: "console[extname]" } },
  },
};
