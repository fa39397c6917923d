import geopandas
import shapely

from geodet.labels.drawn import drawn_sites
from tests.imagery.made import UTM, land, north_up, save, scene_of


def test_the_ground_between_two_labelled_neighbourhoods_teaches_nothing(tmp_path):
    scene = scene_of(save(tmp_path / "a.tif", land(200, 1200)))
    elsewhere = scene_of(save(tmp_path / "b.tif", transform=north_up(east=510_000)))
    houses = [shapely.box(500_000 + x, 2_999_940, 500_010 + x, 2_999_950) for x in (20, 80, 500, 560)]
    drawn = geopandas.GeoSeries(houses, ["destroyed"] * 4, UTM)
    _, (site,) = drawn_sites([scene, elsewhere], drawn, None, [])
    assert shapely.contains_xy(site.area, [110, 600, 1070], 110).tolist() == [True, False, True]
