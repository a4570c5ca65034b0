# The 20 components of a hyperspectral cube that have the best signal-to-noise ratio.
version: 1
input: ../sample_scenes/aviris.tif
output_dir: ../out/mnf
stages:
  - pca: {method: mnf, components: 20, output: components.tif, loadings: loadings.csv}
