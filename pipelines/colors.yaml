# Five ways to colour one scene, written in a single pass.
version: 1
input: ../sample_scenes/sentinel2.tif
output_dir: ../out/colors
stages:
  - group_pca
  - refine
  - composite: {colors: joint, output: joint.tif}
  - composite: {colors: groups, output: groups.tif}
  - composite: {colors: decorrelation, output: decorrelation.tif}
  - composite: {colors: pca, output: pca.tif}
  - composite: {colors: ycrcb, output: ycrcb.tif}
